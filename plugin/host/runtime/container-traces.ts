/**
 * containerd's database holds each container's environment, values from Secrets included, and keeps it in unused pages
 * after the container is deleted. containerd cannot compact it, and deleting it would cost the machine its images.
 */
import { createHash } from "node:crypto";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { KubewrightError, messageOf } from "../../errors.js";
import type { Host } from "../../ssh/host.js";
import { lines, type Script, sh } from "../../ssh/shell.js";
import { Answers } from "../system/answers.js";
import { findStalePages } from "./bolt.js";
import { containerdConfigPath } from "./containerd.js";

const STEP = "erase the traces of containers";
/** Starts containerd again, with the services that stop with it. Its timer does so should kubewright be killed. */
const FALLBACK = "kubewright-containerd";

/**
 * Deleting a lease with --sync runs the garbage collector, which removes the files that deleted containers wrote.
 * containerd notes only in memory that there are such files, so this must run before it restarts.
 */
export const collectGarbage: Script = sh`ctr -n k8s.io leases create --id kubewright-release >/dev/null 2>&1 || true
  ctr -n k8s.io leases delete --sync kubewright-release >/dev/null`;

const collectAndStop = sh`root=$(sed -nE "s/^root *= *[\"'](.*)[\"'].*/\1/p" ${containerdConfigPath} 2>/dev/null | head -n 1)
[ -n "$root" ] || root=/var/lib/containerd
database=$root/io.containerd.metadata.v1.bolt/meta.db
[ -s "$database" ] || exit 0
if systemctl -q is-active containerd; then
  ${collectGarbage}
  bound=$(for unit in $(systemctl show --value -p RequiredBy -p BoundBy containerd); do
    if systemctl -q is-active "$unit"; then echo "$unit"; fi
  done)
  systemctl -q is-active ${FALLBACK}.timer ||
    systemd-run --quiet --collect --unit ${FALLBACK} --property Type=oneshot --on-active 300 systemctl start containerd $bound
  systemctl stop containerd
fi
echo "database $database"`;

const startAgain = sh`if systemctl -q is-active ${FALLBACK}.timer; then
  systemctl start ${FALLBACK}.service; systemctl stop ${FALLBACK}.timer 2>/dev/null || true
fi`;

/** Writes nothing, and fails, if the database has changed since it was read. The lock is the one that containerd takes. */
export function erasePages(path: string, database: Buffer): Script {
  const { pageSize, runs } = findStalePages(database);
  const erase = ({ first, count }: (typeof runs)[number]): Script =>
    sh`dd if=/dev/zero of=${path} bs=${pageSize} seek=${first} count=${count} conv=notrunc status=none`;
  return sh`exec 9<${path}
flock -n 9 && [ "$(sha256sum <&9 | cut -c1-64)" = ${createHash("sha256").update(database).digest("hex")} ] ||
  { echo 'Something has started containerd again.' >&2; exit 1; }
${lines(runs.map(erase))}
sync ${path}`;
}

async function erase(host: Host, path: string): Promise<void> {
  const stream = new PassThrough();
  const [database] = await Promise.all([buffer(stream), host.download("read containerd's database", path, stream)]);
  let script: Script;
  try {
    script = erasePages(path, database);
  } catch (error) {
    throw new KubewrightError({
      code: "reset-failed",
      host: host.address,
      step: STEP,
      message: `${path} may still hold Secrets of deleted containers, and is damaged: ${messageOf(error)}.`,
      advice: "Delete it, which makes containerd forget its images, and run the command again.",
    });
  }
  await host.run(STEP, script);
}

/** Overwrites what deleted containers have left with containerd, on a machine for which `condition` succeeds. */
export async function eraseContainerTraces(host: Host, condition: Script): Promise<void> {
  const path = new Answers(await host.run(STEP, sh`${condition} || exit 0; ${collectAndStop}`)).text("database");
  if (!path) return;
  try {
    await erase(host, path);
  } finally {
    await host.run("start containerd", startAgain);
  }
}
