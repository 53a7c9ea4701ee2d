/** A whole cluster on machines that have the real dnf and firewalld. */
import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import {
  BUSYBOX_IMAGE,
  checkTraffic,
  eventually,
  kubectl,
  lab,
  nameOf,
  on,
  readyNodes,
  Site,
  useHosts,
} from "../lab/harness/index.js";
import { becomeRhel, Publisher } from "../lab/publisher.js";

const [MASTER, WORKER, REPOSITORY] = [151, 152, 153];
const NODES = [MASTER, WORKER];

describe("a cluster on machines with dnf and firewalld", () => {
  useHosts([...NODES, REPOSITORY]);
  let site: Site;
  let publisher: Publisher;
  after(() => site?.dispose());

  before(async () => {
    [publisher] = await Promise.all([Publisher.on(REPOSITORY, "rpm"), ...NODES.map(becomeRhel)]);
    await publisher.publishContainerdRpms();
    for (const version of ["1.33.4", "1.34.3"]) await publisher.publishKubernetesRpms(version);
    const package_repository = { url: publisher.url, key_fingerprint: publisher.fingerprint, ...publisher.docker };
    site = new Site({ masters: [MASTER], workers: [WORKER], version: "1.33.4" }, { package_repository });
  });

  it("is refused before any change while the signing key has expired", async () => {
    await publisher.serveKey("expired");
    assert.match(
      (await site.fail(...site.installWords())).output,
      /\[packages\] The signing key .* expired on 2025-01-01/,
    );
    for (const host of NODES) await on(host, "test ! -e /etc/kubewright");
  });

  it("installs once the key is extended, and carries traffic through firewalld", async () => {
    await publisher.serveKey("extended");
    await site.install();
    await checkTraffic(MASTER, { from: MASTER, to: WORKER });
    for (const host of NODES) assert.equal(await on(host, "firewall-cmd --state"), "running");
  });

  it("lets one node reach a pod on another, and gives the pod enough open files", async () => {
    const overrides = `--overrides=${JSON.stringify({ spec: { nodeName: nameOf(WORKER) } })}`;
    const serve = "ulimit -n >/tmp/index.html; exec httpd -f -p 8080 -h /tmp";
    await kubectl(MASTER, "run", "web", `--image=${BUSYBOX_IMAGE}`, overrides, "--command", "--", "sh", "-c", serve);
    await kubectl(MASTER, "wait", "pod/web", "--for=condition=Ready", "--timeout=120s");
    const address = await kubectl(MASTER, "get", "pod/web", "-o", "jsonpath={.status.podIP}");
    const openFiles = await eventually(() => on(MASTER, `curl -fsS -m 5 http://${address}:8080/`));
    // A lab host cannot raise the limit above the machine's own.
    assert.equal(Number(openFiles), Math.min(1048576, Number(await on(WORKER, "ulimit -Hn"))));
    await kubectl(MASTER, "delete", "pod/web", "--force");
  });

  it("upgrades although the machines hold an expired key", async () => {
    const expired = await on(REPOSITORY, "cat /srv/expired.asc");
    const key = "/etc/pki/rpm-gpg/kubewright-kubernetes.asc";
    for (const host of NODES) {
      await on(host, `cat >${key}; rpm -e --allmatches gpg-pubkey; rpm --import ${key}`, { input: `${expired}\n` });
    }
    await site.run("upgrade", "--to", "1.34.3", "--yes");
    for (const host of NODES) assert.equal(await on(host, "rpm -q --qf '%{VERSION}' kubelet"), "1.34.3");
  });

  it("carries traffic after a reboot, from firewalld's permanent rules", async () => {
    await lab("reboot", WORKER);
    await eventually(async () => (await on(WORKER, "firewall-cmd --state")) === "running");
    await eventually(async () => (await readyNodes(MASTER)).length === 2);
    await checkTraffic(MASTER, { from: MASTER, to: WORKER });
  });
});
