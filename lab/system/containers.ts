/** The lab's runc containers. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { open, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LAB_NAME, RUNTIME } from "./layout.js";
import { attempt, type Command, commandFailed, run, SEARCH_PATH, waitFor } from "./programs.js";

export interface Mount {
  destination: string;
  type: string;
  source: string;
  options: string[];
}

export interface Container {
  name: string;
  /** Receives config.json and console.log. */
  folder: string;
  root: { path: string; readonly?: boolean };
  command: string[];
  capabilities: string[];
  mounts: Mount[];
  /** A network namespace to join, in place of a new one. */
  network?: string;
  linux?: object;
}

export function mount(destination: string, type: string, source: string, ...options: string[]): Mount {
  return { destination, type, source, options };
}

export function runc(...words: string[]): Command {
  return ["runc", "--root", join(RUNTIME, "runc"), ...words];
}

/** Creates a container that waits for `runc start`, and returns the pid of its first process. */
export async function createContainer(container: Container): Promise<number> {
  const { name, folder } = container;
  await writeFile(join(folder, "config.json"), JSON.stringify(specOf(container), null, 2));
  const command = runc("create", "--bundle", folder, "--pid-file", join(folder, "pid"), name);
  // The container inherits runc's output, so a pipe would never close.
  const log = await open(join(folder, "console.log"), "w");
  try {
    const child = spawn(command[0], command.slice(1), {
      stdio: ["ignore", log.fd, log.fd],
      env: { PATH: SEARCH_PATH },
      detached: true,
    });
    const [status] = (await once(child, "exit")) as [number | null];
    if (status !== 0) throw commandFailed(command, status ?? 128, await readFile(join(folder, "console.log"), "utf8"));
  } finally {
    await log.close();
  }
  return Number(await readFile(join(folder, "pid"), "utf8"));
}

export async function isRunning(name: string): Promise<boolean> {
  const { status, stdout } = await attempt(runc("state", name));
  return status === 0 && (JSON.parse(stdout) as { status: string }).status === "running";
}

/** Ends every process of a container at once, as a power cut would. */
export async function destroyContainer(name: string): Promise<void> {
  // runc gives up after ten seconds, and a process that waits for the disk can take longer to die.
  await waitFor(`${name} to end`, 180, async () => {
    try {
      return await run(runc("delete", "--force", name));
    } catch (error) {
      await thaw(name);
      throw error;
    }
  });
}

/** A host's own runc freezes a pod while it changes its limits, and under cgroup v1 a frozen process cannot be killed. */
async function thaw(name: string): Promise<void> {
  const state = await readFile(join(RUNTIME, "runc", name, "state.json"), "utf8");
  const freezer = (JSON.parse(state) as { cgroup_paths?: { freezer?: string } }).cgroup_paths?.freezer;
  if (!freezer) return;
  await attempt(["find", freezer, "-name", "freezer.state", "-exec", "sh", "-c", 'echo THAWED >"$0"', "{}", ";"]);
}

function specOf({ name, root, command, capabilities, mounts, network, linux }: Container): object {
  const granted = capabilities.map((capability) => `CAP_${capability}`);
  return {
    ociVersion: "1.0.2",
    hostname: name,
    root,
    process: {
      cwd: "/",
      args: command,
      env: ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "container=kubewright-lab"],
      user: { uid: 0, gid: 0 },
      capabilities: { bounding: granted, effective: granted, permitted: granted },
    },
    mounts: [mount("/proc", "proc", "proc"), mount("/dev", "tmpfs", "tmpfs", "mode=755"), ...mounts],
    linux: {
      // A relative path keeps the container under the limits of whoever started it.
      cgroupsPath: `${LAB_NAME}-${name}`,
      namespaces: [
        ...["pid", "mount", "uts", "ipc", "cgroup"].map((type) => ({ type })),
        { type: "network", path: network },
      ],
      ...linux,
    },
  };
}
