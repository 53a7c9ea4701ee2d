import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { after, before, describe, it } from "mocha";
import { packageRoot } from "../../plugin/home.js";
import { everythingIn } from "../engine/fixture.js";
import * as h from "../lab/harness/index.js";

const FIRST_RELEASE = "034099a";
const [MASTER, A, B] = [171, 172, 173] as const;

describe("a cluster that the first release built from a blueprint of the user's", () => {
  h.useHosts([MASTER, A, B]);
  const extra_files = [{ path: "/etc/shop.key", content: "hunter2-file\n" }];
  const site = new h.Site({ masters: [MASTER], workers: [A, B] }, { ingress: false, extra_files });
  const blueprint = site.write("own.yaml", "tosca_definitions_version: cloudify_dsl_1_5\nimports: [cluster.yaml]\n");
  const shell = (script: string, ...words: string[]) =>
    promisify(execFile)("sh", ["-ec", script, "sh", ...words], {
      cwd: packageRoot(),
      env: { ...process.env, KUBEWRIGHT_HOME: site.home, NO_COLOR: "1" },
    });

  before("install with the first release", async () => {
    appendFileSync(site.inputsFile, "worker_labels: {rev: 1.10, rack: 010, country: no}\n");
    const old = join(site.folder, "old");
    await shell(
      `mkdir "$1"; git archive ${FIRST_RELEASE} | tar -xC "$1"; ln -s "$PWD/node_modules" "$1"
       cd "$1"; node --import tsx tools/build.ts`,
      old,
    );
    await shell('"$@"', process.execPath, join(old, "dist/bin/kubewright.js"), ...site.installWords(blueprint));
    assert.ok(everythingIn(site.home).includes("hunter2-file"));
  });
  after(() => site.dispose());

  it("is verified, and its state no longer holds the file's content", async () => {
    assert.match((await site.run("verify")).output, /Pods work on every node/);
    assert.ok(!everythingIn(site.home).includes("hunter2-file"));
  });

  it("gets its labels as they were typed from an update, after which install has nothing to do", async () => {
    assert.match((await site.fail(...site.installWords(blueprint))).output, /other inputs \(worker_labels\)/);
    await site.run("deployments", "update", "-b", blueprint, "-i", site.inputsFile);
    const typed = await h.kubectl(MASTER, "get", "nodes", "-l", "rev=1.10,rack=010,country=no", "-o", "name");
    assert.equal(typed, [A, B].map((host) => `node/${h.nameOf(host)}`).join("\n"));
    assert.equal(await h.on(MASTER, "cat /etc/shop.key"), "hunter2-file");
    assert.match((await site.install(blueprint)).output, /installed already/);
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

  it("fails install and plan once its machines are wiped, and can still be uninstalled", async () => {
    await Promise.all([MASTER, A].map((host) => h.on(host, "kubeadm reset -f; rm -rf /etc/kubewright")));
    const install = await site.fail(...site.installWords(blueprint));
    assert.doesNotMatch(install.output, /installed already/);
    const plan = await site.attempt("plan");
    assert.deepEqual([plan.status, plan.output.includes("No changes")], [1, false], plan.output);
    await site.run("uninstall", "--yes");
  });
});
