import { existsSync } from "node:fs";
import { join } from "node:path";
import { KubewrightError } from "../../plugin/errors.js";
import { SEARCH_PATH } from "./programs.js";

/** Each program that the lab runs, with the Debian package that holds it. */
const PACKAGES = {
  debootstrap: "debootstrap",
  runc: "runc",
  ip: "iproute2",
  nsenter: "util-linux",
  flock: "util-linux",
  ssh: "openssh-client",
  "ssh-keygen": "openssh-client",
  gpg: "gpg",
  "gpg-agent": "gpg-agent",
  "dpkg-deb": "dpkg",
  tar: "tar",
  gzip: "gzip",
};

export function hasProgram(name: string): boolean {
  return SEARCH_PATH.split(":").some((folder) => existsSync(join(folder, name)));
}

export function requireRoot(): void {
  if (process.platform !== "linux" || process.arch !== "x64") {
    throw new KubewrightError({
      code: "lab-unsupported-machine",
      message: `The lab needs Linux on x86-64, and this is ${process.platform} on ${process.arch}.`,
      advice: "Run it in a Linux virtual machine.",
    });
  }
  if (process.getuid?.() !== 0) {
    throw new KubewrightError({
      code: "lab-needs-root",
      message: "The lab needs root, to make namespaces and mounts.",
      advice: 'Run the command again with `sudo env "PATH=$PATH"` before it.',
    });
  }
  // Hosts must find their files readable whatever the caller's mask is.
  process.umask(0o022);
}

export function requirePrograms(): void {
  const missing = Object.entries(PACKAGES).filter(([program]) => !hasProgram(program));
  if (missing.length === 0) return;
  throw new KubewrightError({
    code: "lab-missing-programs",
    message: `The lab needs ${missing.map(([program]) => program).join(", ")}.`,
    advice: `On Debian or Ubuntu: apt-get install ${[...new Set(missing.map(([, name]) => name))].join(" ")}`,
  });
}
