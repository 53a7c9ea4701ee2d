/** The commands that reach into a running cluster without a workflow. */
import { existsSync, readFileSync, rmSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import type { Properties } from "../plugin/context.js";
import { expandHome, writePrivately } from "../plugin/home.js";
import { mergeKubeconfig } from "./kubeconfig.js";
import { onInterrupt, type Session } from "./session.js";
import { printable } from "./text.js";

export async function kubeconfig(session: Session): Promise<void> {
  const { merge, output, server } = session.flags;
  const id = session.deploymentId();
  const result = (await session.manager.inspect(id, "kubeadm.kubeconfig", server ? { server } : {})) as {
    kubeconfig: string;
  };
  const usual = process.env.KUBECONFIG?.split(delimiter).find(Boolean) ?? "~/.kube/config";
  const file = resolve(expandHome(output ?? usual));
  if (merge) {
    const { text, context } = mergeKubeconfig(
      existsSync(file) ? readFileSync(file, "utf8") : "",
      result.kubeconfig,
      id,
      file,
    );
    writePrivately(file, text);
    session.result({ file, context }, () => `Merged into ${file}. Try: kubectl --context ${context} get nodes`);
  } else if (output) {
    writePrivately(file, result.kubeconfig);
    session.result({ file }, () => `Wrote ${file}. Try: kubectl --kubeconfig ${file} get nodes`);
  } else session.result(result, () => result.kubeconfig);
}

export async function tunnel(session: Session): Promise<void> {
  const id = session.deploymentId();
  const { output } = session.flags;
  const file = resolve(expandHome(output ?? join(session.manager.home, `${id}.tunnel.kubeconfig`)));
  const stop = new AbortController();
  const stopListening = onInterrupt(() => stop.abort());
  try {
    await inspectAloud(session, id, "kubeadm.tunnel", { port: session.flags.port, kubeconfig_file: file }, stop.signal);
  } catch (error) {
    if (!stop.signal.aborted) throw error;
  } finally {
    stopListening();
    // It holds the admin's key in the clear. After a failure, it may be that of another tunnel.
    if (!output && stop.signal.aborted) rmSync(file, { force: true });
  }
  session.result({ kubeconfig_file: file }, () => "The tunnel is closed.");
}

export async function logs(session: Session): Promise<void> {
  const id = session.deploymentId();
  const stamp = new Date().toISOString().replace(/[-:]|\..*/g, "");
  const file = resolve(expandHome(session.flags.output ?? `${id}-logs-${stamp}.tar.gz`));
  session.say(`Collecting the logs of ${id}`);
  const result = (await inspectAloud(session, id, "kubeadm.logs", { file })) as { file: string };
  session.result(result, () => `Wrote ${result.file}`);
}

export async function trust(session: Session, machine: string): Promise<void> {
  const { fingerprint } = session.flags;
  const result = await inspectAloud(session, session.deploymentId(), "kubeadm.trust", {
    machine,
    ...(fingerprint && { fingerprint }),
  });
  session.result(result ?? { machine }, () => "");
}

function inspectAloud(
  session: Session,
  id: string,
  operation: string,
  inputs: Properties,
  signal?: AbortSignal,
): Promise<unknown> {
  return session.manager.inspect(id, operation, inputs, {
    signal,
    onLog(level, message) {
      if (level === "info") session.say(printable(message));
      else if (level !== "debug") session.warn(message);
    },
  });
}
