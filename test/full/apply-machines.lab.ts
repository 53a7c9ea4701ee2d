/** `apply` as machines come, go, move and die. One home is kept throughout, and the SSH key is in the environment. */
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { after, describe, it } from "mocha";
import * as h from "../lab/harness/index.js";

const [MASTER, A, B] = [86, 87, 88] as const;
const [a, b] = [h.addressOf(A), h.addressOf(B)];

describe("apply, as the machines change", () => {
  h.useHosts([MASTER, A, B]);
  const ssh = { user: h.SSH_USER, key_secret: "ssh-key" };
  const site = new h.Site(
    { masters: [MASTER], workers: [A] },
    { ssh, master_count: undefined, worker_count: undefined },
  );
  process.env.KUBEWRIGHT_SECRET_ssh_key = readFileSync(h.SSH_KEY, "utf8");
  after(() => site.dispose());

  const apply = (...more: string[]) => site.run("apply", "-i", site.inputsFile, ...more);
  const plan = (...more: string[]) => site.attempt("plan", "-i", site.inputsFile, ...more);
  const steps = async (): Promise<unknown> => (JSON.parse((await plan("--json")).stdout) as { steps: unknown }).steps;
  const nodes = (...words: string[]) =>
    h.kubectl(MASTER, "get", "nodes", ...words, "-o", "jsonpath={.items[*].metadata.name}");

  it("1: installs from standard input, and stores no secret of the environment", async () => {
    const { status, stdout, output } = await site.spawn(["apply", "-i", "-", "--json"], {
      input: readFileSync(site.inputsFile, "utf8"),
    }).done;
    assert.equal(status, 0, output);
    assert.equal((JSON.parse(stdout) as { applied: boolean }).applied, true);
    assert.doesNotMatch((await site.run("secrets", "list")).stdout, /ssh/);
  });

  it("2: refuses what cannot be made so", async () => {
    const refusals = {
      "kubernetes_version=1.33.4": /version-skew/,
      "pod_cidr=10.99.0.0/16": /frozen-setting/,
      "worker_count=2": /no-spare/,
    };
    for (const [pair, code] of Object.entries(refusals)) {
      const { status, output } = await plan("-i", pair);
      assert.equal(status, 1, output);
      assert.match(output, code);
    }
  });

  it("3: adds a new host before it removes a dropped one, and finishes after it was killed", async () => {
    site.setInputs({ worker_hosts: [b], kubernetes_version: undefined, network: undefined });
    assert.deepEqual(await steps(), [
      { workflow: "scale", pool: "workers", from: 1, to: 2, machines: [b] },
      { workflow: "scale", pool: "workers", from: 2, to: 1, machines: [a] },
    ]);
    const killed = site.spawn(["apply", "-i", site.inputsFile, "--yes"]);
    await killed.waitFor(/worker configure: started/);
    killed.child.kill("SIGKILL");
    await killed.done;
    await apply("--yes");
    assert.equal(await nodes(), `${h.nameOf(MASTER)} ${h.nameOf(B)}`);
    await h.on(A, "test ! -e /etc/kubernetes/kubelet.conf");
  });

  it("4: changes one value for a pair, and moves a host to a new pool", async () => {
    await site.run("apply", "-i", "worker_labels=tier=web");
    assert.equal(await nodes("-l", "tier=web"), h.nameOf(B));
    site.setInputs({ worker_hosts: [a], worker_pools: { db: { hosts: [b] } } });
    await apply("--yes");
    assert.equal(await nodes("-l", "kubewright.io/pool=db"), h.nameOf(B));
    assert.equal(await nodes("-l", "tier=web"), "");
  });

  it("5: tells of a scale by hand, and names the archive of a backup", async () => {
    await site.run("scale", "db", "-1", "--machine", h.nameOf(B), "--yes");
    assert.deepEqual(await steps(), [{ workflow: "scale", pool: "db", from: 0, to: 1, machines: [b] }]);
    const passphrase = site.write("passphrase", "a long passphrase");
    const { file } = await site.json<{ file: string }>(
      "backup",
      "--passphrase-file",
      passphrase,
      "--file",
      `${site.folder}/b`,
    );
    assert.ok(existsSync(file));
  });

  it("6: removes a dead host that the file drops, and says why it cannot come back", async () => {
    await h.lab("stop", A);
    site.setInputs({ worker_hosts: [] });
    await apply("--yes");
    assert.equal(await nodes(), `${h.nameOf(MASTER)} ${h.nameOf(B)}`);
    const { status, output } = await plan("-i", `worker_hosts=${a}`);
    assert.equal(status, 1, output);
    assert.match(output, /was set aside[^]*reclaim/);
  });
});
