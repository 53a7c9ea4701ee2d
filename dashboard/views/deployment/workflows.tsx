import type { VNode } from "preact";
import type { Workflow } from "../../api/resources.js";
import { Card, Empty } from "../../components/layout.js";
import { titleOf } from "../conditions.js";
import { workflowsOf, workflowUrl, type DeploymentView } from "./view.js";

/** The everyday workflows, in the order they are listed. Cloudify's workflows carry no description of their own. */
export const PURPOSES: Record<string, string> = {
  scale: "Adds spare machines to a pool, or drains machines and returns them to the spares.",
  heal: "Repairs unhealthy machines by the least drastic step that works. Healthy ones are left alone.",
  verify: "Proves on every node that a pod starts, resolves a name and reaches a Service.",
  upgrade: "Moves the cluster to another Kubernetes version, masters first.",
  maintain: "Drains machines in turn, does the work on each, and puts it back in service.",
  backup: "Saves a snapshot of etcd with the cluster's certificates.",
  list_backups: "Lists the archives in the bucket, and the snapshots on the masters.",
  restore: "Puts the cluster back to a snapshot. Everything written since then is lost.",
  renew_certificates: "Renews the control plane's certificates, one master at a time.",
  rotate_encryption_key: "Encrypts every Secret in etcd with a new key, and removes the old one.",
  issue_kubeconfig: "Makes a kubeconfig for a named user, with an expiry.",
  reclaim: "Wipes replaced machines that have come back, and makes them spares.",
  adopt: "Rebuilds the cluster's record from its machines. Run install after it.",
  trust: "Records the new host key of a machine that was rebuilt.",
  stop: "Takes the cluster out of service: it drains the workers and stops Kubernetes on every machine. Start undoes it.",
  start: "Puts stopped machines back in service.",
  restart: "Stops the cluster and starts it again. Its workloads are down in between.",
  check_status: "Checks that every part works, and changes nothing.",
  check_drift: "Reports what differs from the inputs, and changes nothing.",
  execute_operation: "Runs one operation of the blueprint on the instances that you choose.",
  install: "Builds whatever the deployment still lacks.",
  uninstall: "Destroys the cluster and all its data, and resets its machines.",
};

export function Workflows({ deployment }: DeploymentView): VNode {
  const workflows = workflowsOf(deployment);
  if (workflows.length === 0) return <Empty text="Running a workflow needs the role operator." />;
  const everyday = Object.keys(PURPOSES).flatMap((purpose) => workflows.filter(({ name }) => name === purpose));
  const others = workflows.filter((workflow) => !everyday.includes(workflow));
  const choices = (items: Workflow[]) => (
    <ul class="choices">
      {items.map(({ name, is_available }) => (
        <li key={name}>
          <a class={is_available ? "choice" : "choice unavailable"} href={workflowUrl(deployment, name)}>
            <strong>{titleOf(name)}</strong>
            {!is_available ? (
              <span>Not available in the deployment's present state.</span>
            ) : (
              Object.hasOwn(PURPOSES, name) && <span>{PURPOSES[name]}</span>
            )}
          </a>
        </li>
      ))}
    </ul>
  );
  return (
    <>
      <Card title="Workflows">{choices(everyday)}</Card>
      {others.length > 0 && <Card title="Other workflows">{choices(others)}</Card>}
    </>
  );
}
