/**
 * containerd's database holds each container's environment, values from Secrets included, and keeps it in unused pages
 * after the container is deleted. containerd cannot compact it, and deleting it would cost the machine its images.
 */
import { createHash } from "node:crypto";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { KubewrightError, messageOf } from "../errors.js";
import type { Host } from "../ssh/host.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { Answers } from "./answers.js";
import { findStalePages } from "./bolt.js";
import { containerdConfigPath } from "./containerd.js";

/** containerd writes for a moment after containers have gone, or when others use it. */
const ATTEMPTS = 5;

/** Deleting a lease with --sync runs the garbage collector, which removes the files that deleted containers wrote. */
const collectGarbage = sh`root=$(sed -nE "s/^root *= *[\"'](.*)[\"'].*/\1/p" ${containerdConfigPath} 2>/dev/null | head -n 1)
[ -n "$root" ] || root=/var/lib/containerd
database=$root/io.containerd.metadata.v1.bolt/meta.db
[ -s "$database" ] || exit 0
if systemctl -q is-active containerd; then
  ctr -n k8s.io leases create --id kubewright-release >/dev/null 2>&1 || true
  ctr -n k8s.io leases delete --sync kubewright-release >/dev/null
fi
echo "database $database"`;

/** Prints `erased yes`, unless the database has changed since it was read. Others' containers keep running meanwhile. */
export function erasePages(path: string, database: Buffer): Script {
  const { pageSize, runs } = findStalePages(database);
  if (runs.length === 0) return sh`echo erased yes`;
  const erase = ({ first, count }: (typeof runs)[number]): Script =>
    sh`dd if=/dev/zero of=${path} bs=${pageSize} seek=${first} count=${count} conv=notrunc status=none`;
  return sh`if systemctl -q is-active containerd; then
  trap 'systemctl reset-failed containerd; systemctl start containerd' EXIT; systemctl stop containerd
fi
[ "$(sha256sum <${path} | cut -c1-64)" = ${createHash("sha256").update(database).digest("hex")} ] || exit 0
${lines(runs.map(erase))}
sync ${path}; echo erased yes`;
}

async function download(host: Host, path: string): Promise<Buffer> {
  const stream = new PassThrough();
  const [content] = await Promise.all([buffer(stream), host.download("read containerd's database", path, stream)]);
  return content;
}

/** Overwrites what deleted containers have left with containerd, on a machine for which `condition` succeeds. */
export async function eraseContainerTraces(host: Host, condition: Script): Promise<void> {
  const step = "erase the traces of containers";
  const path = new Answers(await host.run(step, sh`${condition} || exit 0; ${collectGarbage}`)).text("database");
  if (!path) return;
  let reason = "";
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const database = await download(host, path);
    let script: Script;
    try {
      script = erasePages(path, database);
    } catch (error) {
      // A copy that was taken during a write is unsound.
      reason = messageOf(error);
      continue;
    }
    if (new Answers(await host.run(step, script)).has("erased")) return;
    reason = "it keeps changing";
  }
  throw new KubewrightError({
    code: "reset-failed",
    host: host.address,
    step,
    message: `${path} may still hold Secrets of deleted containers, and cannot be cleaned: ${reason}.`,
    advice: "Stop containerd there, and run the command again. If its database is damaged, delete it first.",
  });
}
