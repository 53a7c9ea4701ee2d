import { KubewrightError } from "../plugin/errors.js";
import { verifyError, type VerifyReport } from "../plugin/report.js";
import type { Session } from "./session.js";
import { hasCluster } from "./status.js";
import { colors, printable, table } from "./text.js";

const EXIT_FAILED = 2;

export async function verify(session: Session, ...machines: string[]): Promise<void> {
  const id = session.deploymentId();
  const report = (await session.manager.inspect(id, "kubeadm.verify", { machines })) as VerifyReport;
  const error = verifyError(report);
  session.result({ verified: !error, ...report }, () => {
    // A cause may take several lines, so it is told below the table.
    const rows = report.nodes.map(({ address, name, result, detail }) => [
      address,
      name,
      result,
      result === "passed" ? detail : "",
    ]);
    const verdict = error
      ? printable(error.problem.message)
      : colors.green(machines.length > 0 ? "Pods work there." : `Pods work on every node of ${id}.`);
    const releases = (report.releases ?? []).flatMap(({ name, namespace, fault }) =>
      fault ? [] : `Helm release ${namespace}/${name} is deployed and ready.`,
    );
    const proofs = (report.services ?? []).map(({ name, result, detail }) => [
      name,
      result,
      result === "passed" ? detail : "",
    ]);
    const services = proofs.length > 0 ? [table(["SERVICE", "RESULT", "PROOF"], proofs), ""] : [];
    return [table(["MACHINE", "NAME", "RESULT", "PROOF"], rows), "", ...services, ...releases, verdict].join("\n");
  });
  if (error) process.exitCode = error.code === "verify-failed" ? EXIT_FAILED : 1;
}

/** For an install that has nothing to do: the stored state alone does not show that the cluster is still there. */
export async function requireWorking(session: Session, id: string): Promise<void> {
  if (!hasCluster(session, id)) return;
  const report = (await session.manager.inspect(id, "kubeadm.verify")) as VerifyReport;
  const nodes = report.nodes.filter(({ result, awaitsOperator }) => result !== "skipped" && !awaitsOperator);
  const services = report.services?.filter(({ result }) => result !== "skipped");
  const error = verifyError({ ...report, nodes, services });
  if (!error) return;
  throw new KubewrightError({
    ...error.problem,
    message: `${id} was installed before. ${error.problem.message}`,
    advice: `See \`kubewright status -d ${id}\`, and run \`kubewright heal -d ${id}\`. If its machines were wiped, restore a backup, or run \`kubewright uninstall ${id}\` and install again.`,
  });
}
