/** Runs Helm with settings of its own, which last as long as the work. No credential is on its command line. */
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type FileHandle, open, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Downloader } from "../bundle/pinned.js";
import { withTemporaryFolder } from "../home.js";
import { cleanEnvironment, findHelm, type Program } from "./program.js";

/** By environment variable, the content of the file that it names. */
export type HelmFiles = Partial<Record<"KUBECONFIG" | "HELM_REPOSITORY_CONFIG" | "HELM_REGISTRY_CONFIG", string>>;

export interface RunOptions {
  input?: string;
  files?: HelmFiles;
  timeoutSeconds?: number;
}

export interface Outcome {
  ok: boolean;
  stdout: string;
  stderr: string;
}

/** The time that Helm gets to mark its release as failed, when it is told to stop. */
const GRACE_MS = 5000;
/** With no login at all, Helm would ask the user's keychain. */
const NO_LOGINS = JSON.stringify({ auths: { "kubewright.invalid": {} } });

export class Helm {
  constructor(
    readonly program: Program,
    /** Private, and removed when the work ends. */
    readonly folder: string,
    private readonly signal: AbortSignal,
  ) {}

  async run(args: string[], { input, files = {}, timeoutSeconds = 600 }: RunOptions = {}): Promise<Outcome> {
    const { folder, signal } = this;
    const env: NodeJS.ProcessEnv = {
      ...cleanEnvironment(),
      HELM_CACHE_HOME: folder,
      HELM_CONFIG_HOME: folder,
      HELM_DATA_HOME: folder,
      HELM_REGISTRY_CONFIG: join(folder, "config.json"),
      DOCKER_CONFIG: folder,
      KUBECACHEDIR: folder,
      KUBECONFIG: "/dev/null",
    };
    const handles: FileHandle[] = [];
    try {
      for (const [name, content] of Object.entries(files)) env[name] = await this.pass(content, handles);
      signal.throwIfAborted();
      const child = spawn(this.program.file, args, {
        env,
        stdio: ["pipe", "pipe", "pipe", ...handles.map(({ fd }) => fd)],
      });
      const deadline = AbortSignal.timeout(timeoutSeconds * 1000);
      const stop = (): void => {
        child.kill("SIGTERM");
        setTimeout(() => child.kill("SIGKILL"), GRACE_MS).unref();
      };
      for (const each of [signal, deadline]) each.addEventListener("abort", stop);
      child.stdin!.on("error", () => undefined).end(input);
      const [stdout, stderr] = await Promise.all([
        text(child.stdout!),
        text(child.stderr!),
        once(child, "close"),
      ]).finally(() => [signal, deadline].forEach((each) => each.removeEventListener("abort", stop)));
      signal.throwIfAborted();
      const late = deadline.aborted ? `\nError: Helm did not end within ${timeoutSeconds} s.` : "";
      return { ok: child.exitCode === 0, stdout, stderr: stderr + late };
    } finally {
      await Promise.all(handles.map((handle) => handle.close()));
    }
  }

  /** Linux can reopen a deleted file by its descriptor, so there not even a killed run leaves a credential behind. */
  private async pass(content: string, handles: FileHandle[]): Promise<string> {
    const path = join(this.folder, randomUUID());
    const handle = await open(path, "wx", 0o600);
    handles.push(handle);
    if (process.platform === "linux") await rm(path);
    await handle.writeFile(content);
    return process.platform === "linux" ? `/proc/self/fd/${2 + handles.length}` : path;
  }
}

export async function withHelm<T>(reader: Downloader, use: (helm: Helm) => Promise<T>): Promise<T> {
  const program = await findHelm(reader);
  return withTemporaryFolder(async (folder) => {
    await writeFile(join(folder, "config.json"), NO_LOGINS);
    return use(new Helm(program, folder, reader.ctx.signal));
  });
}

/** Helm's error, without the warnings before it. */
export function causeOf({ stderr }: Outcome): string {
  const cause = stderr.slice(Math.max(0, stderr.search(/^Error: /m))).replace(/^Error: /, "");
  return cause.replace(/\n+Use --debug flag.*/, "").trim() || "Helm ended without a message.";
}
