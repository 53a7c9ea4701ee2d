/** The web server and the image registry at the gateway's address. */
import { join } from "node:path";
import { createContainer, destroyContainer, isRunning, mount, runc } from "./system/containers.js";
import { DEBIAN_ROOT } from "./content/debian.js";
import { DISTRIBUTION } from "./content/publish.js";
import { withLock, writeTree } from "./system/files.js";
import { GATEWAY, NAMESPACE_FILE, REGISTRY_URL, REPOSITORY_URL, SERVED, STATE } from "./system/layout.js";
import { run, waitFor } from "./system/programs.js";

const NAME = "services";

const REGISTRY_CONFIG = `version: 0.1
log: {level: warn, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: /srv/registry}}
http: {addr: "${GATEWAY}:5000", secret: lab}
`;

export function servicesRunning(): Promise<boolean> {
  return isRunning(NAME);
}

export function startServices(): Promise<void> {
  return withLock(NAME, async () => {
    if (await servicesRunning()) return;
    await destroyContainer(NAME);
    await writeTree(SERVED, { "registry.yaml": REGISTRY_CONFIG });
    const script = `busybox httpd -f -p ${GATEWAY}:80 -h /srv/www & exec docker-registry serve /srv/registry.yaml`;
    await createContainer({
      name: NAME,
      folder: STATE,
      root: { path: DEBIAN_ROOT, readonly: true },
      command: ["sh", "-c", script],
      capabilities: ["NET_BIND_SERVICE"],
      mounts: [mount("/srv", "bind", SERVED, "bind")],
      network: NAMESPACE_FILE,
    });
    await run(runc("start", NAME));
    for (const url of [`${REGISTRY_URL}/v2/`, `${REPOSITORY_URL}/${DISTRIBUTION}/InRelease`]) {
      await waitFor(`${url} (see ${join(STATE, "console.log")})`, 120, () =>
        run(runc("exec", NAME, "curl", "-fsS", url)),
      );
    }
  });
}

export function stopServices(): Promise<void> {
  return withLock(NAME, () => destroyContainer(NAME));
}
