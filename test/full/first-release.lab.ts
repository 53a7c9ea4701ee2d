import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { appendFileSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { after, before, describe, it } from "mocha";
import { packageRoot } from "../../plugin/home.js";
import type { StatusReport } from "../../plugin/report.js";
import { everythingIn } from "../engine/fixture.js";
import * as h from "../lab/harness/index.js";

const FIRST_RELEASE = execFileSync("sh", ["test/full/first-release.sh"], { encoding: "utf8" }).trim();
const [MASTER, A, B] = [171, 172, 173] as const;

describe("a cluster that the first release built from a blueprint of the user's", () => {
  h.useHosts([MASTER, A, B]);
  const extra_files = [{ path: "/etc/shop.key", content: "hunter2-file\n" }];
  const site = new h.Site({ masters: [MASTER], workers: [A], spareWorkers: [B] }, { ingress: false, extra_files });
  const blueprint = site.write("own.yaml", "tosca_definitions_version: cloudify_dsl_1_5\nimports: [cluster.yaml]\n");
  const shell = (script: string, ...words: string[]) =>
    promisify(execFile)("sh", ["-ec", script, "sh", ...words], {
      cwd: packageRoot(),
      env: { ...process.env, KUBEWRIGHT_HOME: site.home, NO_COLOR: "1" },
    });

  const firstRelease = (...words: string[]) =>
    shell('"$@"', process.execPath, join(FIRST_RELEASE, "dist/bin/kubewright.js"), ...words);
  const passphrase = site.write("passphrase", "a long passphrase");
  const archive = ["--file", join(site.folder, "first.kwb"), "--passphrase-file", passphrase];
  const typedLabels = () => h.kubectl(MASTER, "get", "nodes", "-l", "rev=1.10,rack=010,country=no", "-o", "name");
  const nodes = (...hosts: number[]) => hosts.map((host) => `node/${h.nameOf(host)}`).join("\n");
  const fromEmptyHome = (...words: string[]) => {
    const env = { KUBEWRIGHT_HOME: mkdtempSync(join(site.folder, "empty-")) };
    return site.spawn([...words, "-d", site.deployment, "-i", site.inputsFile], { env }).done;
  };
  let processes: Record<string, string>;

  before("install and back up with the first release", async () => {
    appendFileSync(site.inputsFile, "worker_labels: {rev: 1.10, rack: 010, country: no}\n");
    await firstRelease(...site.installWords(blueprint));
    await h.kubectl(MASTER, "create", "configmap", "early");
    await firstRelease("backup", ...archive);
    await h.kubectl(MASTER, "create", "configmap", "late");
    assert.ok(everythingIn(site.home).includes("hunter2-file"));
    processes = await h.processIdentities([MASTER, A], ["etcd", "kube-apiserver", "kube-proxy"]);
  });
  after(() => site.dispose());

  it("is found from an empty home, whose plan has the labels and no install", async () => {
    const { status, stdout, output } = await fromEmptyHome("plan", "--json");
    assert.equal(status, 2, output);
    const { steps } = JSON.parse(stdout) as { steps: { workflow: string }[] };
    assert.deepEqual(new Set(steps.map(({ workflow }) => workflow)), new Set(["update"]));
    assert.match(stdout, /rev=1\.10/);
  });

  it("is healthy in status, which lists its machines, and keeps its history and secrets", async () => {
    const { healthy, machines } = await h.eventually(() => site.json<StatusReport>("status"), 60);
    const active = machines.filter(({ state }) => state === "active").map(({ address }) => address);
    assert.deepEqual([healthy, active.sort()], [true, [MASTER, A].map(h.addressOf)]);
    assert.match((await site.run("executions", "list", "--json")).stdout, /"workflow_id": ?"install"/);
    const { value } = await site.json<{ value: string }>("secrets", "get", "kubeconfig");
    assert.equal(value.trim(), await h.on(MASTER, "cat /etc/kubernetes/admin.conf"));
  });

  it("is verified, and its state no longer holds the file's content", async () => {
    assert.match((await site.run("verify")).output, /Pods work on every node/);
    assert.ok(!everythingIn(site.home).includes("hunter2-file"));
  });

  it("gets its labels as they were typed from an update, after which install has nothing to do", async () => {
    assert.match((await site.fail(...site.installWords(blueprint))).output, /other inputs \(worker_labels\)/);
    await site.run("deployments", "update", "-b", blueprint, "-i", site.inputsFile);
    assert.equal(await typedLabels(), nodes(A));
    assert.equal(await h.on(MASTER, "cat /etc/shop.key"), "hunter2-file");
    assert.match((await site.install(blueprint)).output, /installed already/);
    assert.deepEqual(await h.processIdentities([MASTER, A], ["etcd", "kube-apiserver", "kube-proxy"]), processes);
  });

  it("is restored from the first release's backup", async () => {
    await site.run("restore", "--yes", ...archive);
    const found = await h.kubectl(MASTER, "get", "configmaps", "early", "late", "--ignore-not-found", "-o", "name");
    assert.equal(found, "configmap/early");
    await h.checkTraffic(MASTER, { from: A, to: MASTER });
  });

  it("scales out onto its spare, and both workers have the labels", async () => {
    await site.run("scale", "workers", "+1");
    assert.deepEqual(await h.readyNodes(MASTER), [MASTER, A, B].map(h.nameOf));
    assert.equal(await typedLabels(), nodes(A, B));
  });

  it("names a pod's emptyDir before a scale-in, and goes on once the name is typed at a terminal", async () => {
    const container = { name: "cache", image: h.BUSYBOX_IMAGE, command: ["sleep", "9999"] };
    const volumes = [{ name: "data", emptyDir: {} }];
    const spec = { nodeName: h.nameOf(B), terminationGracePeriodSeconds: 0, containers: [container], volumes };
    await h.kubectlApply(MASTER, { apiVersion: "v1", kind: "Pod", metadata: { name: "cache" }, spec });
    const scaleIn = ["scale", "workers", "1", "--machine", h.addressOf(B)];
    assert.match((await site.fail(...scaleIn, "--yes")).output, /drain-refused[^]*default\/cache/);
    assert.match((await site.fail(...scaleIn, "--force")).output, /not-confirmed[^]*default\/cache/);
    assert.equal((await h.readyNodes(MASTER)).length, 3);

    await shell('echo lab | script -qec "dist/bin/kubewright.js $*" /dev/null', ...scaleIn, "--force");
    assert.deepEqual(await h.readyNodes(MASTER), [MASTER, A].map(h.nameOf));
  });

  it("is what its file says after an apply from an empty home", async () => {
    for (const words of [["apply", "--yes"], ["plan"]]) {
      const { status, output } = await fromEmptyHome(...words);
      assert.equal(status, 0, output);
    }
  });

  it("fails install and plan once its machines are wiped, and can still be uninstalled", async () => {
    await Promise.all([MASTER, A].map((host) => h.on(host, "kubeadm reset -f; rm -rf /etc/kubewright")));
    const install = await site.fail(...site.installWords(blueprint));
    assert.doesNotMatch(install.output, /installed already/);
    const plan = await site.attempt("plan");
    assert.deepEqual([plan.status, plan.output.includes("No changes")], [1, false], plan.output);
    await site.run("uninstall", "--yes");
  });
});
