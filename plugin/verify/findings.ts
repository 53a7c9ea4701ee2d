/** What a Node and a probe's answers mean. */
import { isReady, type KubeNode } from "../kubernetes/nodes.js";
import type { Answers } from "../host/system/answers.js";
import type { NodeCheck } from "../report.js";
import { redact } from "../ssh/redact.js";
import { SERVICE_NAME, type Target } from "./probe-scripts.js";

export interface Finding extends Omit<NodeCheck, "address" | "name"> {
  /**
   * Whether a failure will pass by itself, if that is known: `likely` while nothing has gone wrong yet, `slowly` for a
   * container that waits to be restarted, and `unlikely` if a person must mend the cause.
   */
  passing?: "likely" | "slowly" | "unlikely";
  /** The kinds of NetworkPolicy that would explain the failure. */
  policyTypes?: string[];
}

export interface RemotePod extends Target {
  node: string;
}

export const failed = (detail: string, passing?: Finding["passing"]): Finding => ({
  result: "failed",
  detail,
  passing,
});

/** Under these conditions the kubelet refuses ordinary pods, but would still start the static probe pod. */
const PRESSURES = ["DiskPressure", "PIDPressure"];

const UNINITIALISED = "node.cloudprovider.kubernetes.io/uninitialized";

/** Whether the node has its network, and the cloud's controller has seen it. */
export function isSupplied(node: KubeNode | undefined): boolean {
  return isReady(node) && !node?.spec.taints?.some(({ key }) => key === UNINITIALISED);
}

/** Why ordinary pods cannot start there, as far as the Node tells. `awaited` is what the operator has to supply. */
export function judgeNode(node: KubeNode, awaited?: string): Finding | undefined {
  const conditions = node.status.conditions ?? [];
  const ready = conditions.find(({ type }) => type === "Ready");
  if (awaited && !isSupplied(node) && ready?.status !== "Unknown") return { ...failed(awaited), awaitsOperator: true };
  if (!isReady(node)) return failed(`Its Node is not Ready: ${ready?.message ?? "it has no status yet"}`);
  const pressure = conditions.find(({ type, status }) => PRESSURES.includes(type) && status === "True");
  return pressure && failed(`No pod can start: ${pressure.message ?? pressure.type}.`);
}

/** The kubelet's log line holds the error as a quoted string, which holds further ones. */
function kubeletError(line: string): string {
  const error = /\berr"?[=:]"((?:[^"\\]|\\.)*)"/.exec(line)?.[1] ?? line;
  const cause = error.replaceAll(/\\+"/g, '"').replace(/^.*code = \w+ desc = /, "");
  return redact(cause.replace(/ "[0-9a-f]{64}"/, "").replace(/^([^"]*(?:"[^"]*"[^"]*)*)"$/, "$1")).slice(0, 600);
}

export function judgeStart(answers: Answers): Finding {
  if (answers.has("running")) return { result: "passed", detail: "A pod started." };
  if (answers.has("skipped")) return { result: "skipped", detail: answers.text("skipped") };
  if (answers.has("stopped")) return failed(`No pod can start: ${answers.text("stopped")} is not running.`);
  if (!answers.has("error")) return failed("No pod started in time, and the kubelet reported no error.", "likely");
  const cause = `No pod can start: ${kubeletError(answers.text("error"))}`;
  const [first, ...others] = answers.all("cni");
  if (others.length === 0 || !/network/i.test(cause)) return failed(cause);
  const hint = `containerd uses /etc/cni/net.d/${first}, which sorts before ${others.join(" and ")}. If it is left over from another network, remove it.`;
  return failed(`${cause}.\n${hint}`, "unlikely");
}

export interface Expected {
  /** The address of the Service kube-dns, where it is known. */
  dnsAddress?: string;
  kubeProxy: boolean;
  /** Pods on other nodes, of which one must answer. */
  targets: RemotePod[];
}

function nameFault(answers: Answers, dnsAddress?: string): string | undefined {
  const [api, resolved, resolvers] = [answers.text("api"), answers.text("resolved"), answers.all("resolver")];
  if (resolved ? resolved === api : !answers.has("unresolved")) return undefined;
  const asked = resolvers.length > 0 ? `Its resolver is ${resolvers.join(", ")}` : "It has no resolver";
  const elsewhere = dnsAddress && !resolvers.includes(dnsAddress) ? `, but cluster DNS is at ${dnsAddress}` : "";
  const fault = resolved ? `resolves ${SERVICE_NAME} to ${resolved}, not ${api}` : `cannot resolve ${SERVICE_NAME}`;
  return `A pod ${fault}. ${asked}${elsewhere}.`;
}

export function judgeAnswers(answers: Answers, { dnsAddress, kubeProxy, targets }: Expected): Finding {
  const [api, reached] = [answers.text("api"), answers.all("reached")];
  const remote = targets.find(({ address }) => reached.includes(address));
  const proxy = kubeProxy ? "Look at the node's kube-proxy." : "kube_proxy is off, so the network must serve Services.";
  const faults = [
    !reached.includes(api) && `A pod cannot reach the Service kubernetes at ${api}. ${proxy}`,
    targets.length > 0 &&
      !remote &&
      `A pod cannot reach pods on other nodes: ${targets.map(({ address, node }) => `${address} on ${node}`).join(", ")}.`,
    nameFault(answers, dnsAddress),
  ].filter(Boolean);
  if (faults.length > 0) {
    // A NetworkPolicy cannot be the cause if the machine itself cannot reach the Service, or if the resolver is wrong.
    const resolvers = answers.all("resolver");
    const astray = dnsAddress && answers.has("unresolved") && !resolvers.includes(dnsAddress);
    const broken = astray || (!reached.includes(api) && !answers.has("machine-reached"));
    const onlyRemote = faults.length === 1 && targets.length > 0 && !remote;
    return { ...failed(faults.join("\n")), policyTypes: broken ? [] : ["Egress", ...(onlyRemote ? ["Ingress"] : [])] };
  }
  const named = answers.has("resolved") ? `, resolved ${SERVICE_NAME}` : "";
  return {
    result: "passed",
    detail: `A pod started${named} and reached the API's Service${remote ? ` and a pod on ${remote.node}` : ""}.`,
  };
}
