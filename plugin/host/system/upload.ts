import { Readable } from "node:stream";
import { blocksOf } from "../../bundle/archive.js";
import type { Member } from "../../bundle/manifest.js";
import type { Bundle } from "../../bundle/read.js";
import type { Host } from "../../ssh/host.js";
import { lines, sh, type Script } from "../../ssh/shell.js";
import { stateFolder } from "./files.js";

/** Where the script given to `upload` finds a member. */
export function uploadedPath(member: Member): Script {
  return sh`"$upload"/${member.sha256}`;
}

/** Sends members of a bundle as one stream, verifies them, runs the script and removes them again. */
export function upload(host: Host, step: string, bundle: Bundle, members: Member[], script: Script): Promise<string> {
  if (members.length === 0) return host.run(step, script);
  const megabytes = Math.ceil(members.reduce((sum, { size }) => sum + size, 0) / 1e6);
  host.logger.info(`Uploading ${megabytes} MB from the bundle`);
  const verify = members.map(
    (member) => sh`[ "$(sha256sum <${uploadedPath(member)} | cut -c1-64)" = ${member.sha256} ] ||
  { echo ${`${member.name} does not match its checksum. Make the bundle again.`} >&2; exit 1; }`,
  );
  const receive = sh`mkdir -p ${stateFolder}
rm -rf ${stateFolder}/upload.*
upload=$(mktemp -d ${stateFolder}/upload.XXXXXX)
trap 'rm -rf "$upload"' EXIT
tar -x -m -f - -C "$upload"
${lines(verify)}
${script}`;
  const entries = members.map(({ name, sha256, size }) => ({ name: sha256, size, read: () => bundle.stream(name) }));
  const input = (): Readable => Readable.from(blocksOf(entries), { objectMode: false });
  // Allows for a link of 100 kB/s.
  return host.run(step, receive, { input, timeoutSeconds: 600 + megabytes * 10 });
}
