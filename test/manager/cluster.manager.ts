/** Follows docs/cloudify.md on a real Manager, with the real `cfy` and the lab's hosts. */
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { fails, until, Workplace } from "../cfy/cloudify.js";
import {
  addressOf,
  kubectl,
  lab,
  nameOf,
  on,
  processIdentities,
  readyNodes,
  Site,
  SSH_KEY,
  SSH_USER,
  useHosts,
} from "../lab/harness/index.js";
import { FIRST_USER, SECOND_USER, useTestManager } from "./profile.js";

const [MASTER, FIRST, SECOND, THIRD] = [190, 191, 192, 193];
/** The name of the blueprint and of the deployment, and the start of each secret's name. */
const ID = "kubewright-test";

/** It lets the node join, and refuses what `start` does to the Node afterwards. */
const refuseLabels = (name: string): object[] => [
  {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingAdmissionPolicy",
    metadata: { name: "refuse-labels" },
    spec: {
      matchConstraints: {
        resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["UPDATE"], resources: ["nodes"] }],
      },
      validations: [
        {
          expression: `object.metadata.name != '${name}' || !('tier' in object.metadata.labels)`,
          message: "the test refuses this label",
        },
      ],
    },
  },
  {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingAdmissionPolicyBinding",
    metadata: { name: "refuse-labels" },
    spec: { policyName: "refuse-labels", validationActions: ["Deny"] },
  },
];

describe("a cluster on a real Cloudify Manager", () => {
  const site = new Site(
    { masters: [MASTER], workers: [], spareWorkers: [FIRST, SECOND, THIRD] },
    { ssh: { user: SSH_USER, key_secret: `${ID}_ssh_key` }, secret_prefix: `${ID}_`, worker_labels: { tier: "a" } },
  );
  const node = new Workplace();
  const colleague = new Workplace();
  /** Removes what this test has put on the Manager, and nothing else. */
  const cleanUps: string[][] = [];

  let worker = FIRST;

  const start = (workflow: string, ...parameters: string[]): string[] => [
    ...["executions", "start", workflow, "-d", ID, "--timeout", "1800"],
    ...parameters.flatMap((parameter) => ["-p", parameter]),
  ];
  const scale = (delta: number): string[] => start("scale", "scalable_entity_name=workers", `delta=${delta}`);
  const update = (inputs: object): string[] => ["deployments", "update", ID, "-i", JSON.stringify(inputs)];
  const json = async <T>(...words: string[]): Promise<T> => JSON.parse(await node.cfy(...words, "--json")) as T;
  const nodes = async (): Promise<string[]> =>
    (await kubectl(MASTER, "get", "nodes", "-o", "jsonpath={.items[*].metadata.name}")).split(" ");
  const cordoned = async (): Promise<string[]> =>
    (await kubectl(MASTER, "get", "nodes", "--field-selector=spec.unschedulable=true", "-o", "name")).match(/.+/g) ??
    [];
  const isSpare = (host: number) => on(host, "test ! -e /etc/kubernetes/kubelet.conf -a ! -e /etc/kubewright");

  useHosts(site.hosts);
  before(() => useTestManager(node));
  after(async () => {
    for (const words of cleanUps.reverse()) await node.start(words).result;
    await Promise.all([node.close(), colleague.close(), site.dispose()]);
  });

  it("takes the plugin, a blueprint and the SSH key", async () => {
    const built = join(node.folder, "plugin");
    await node.kubewright("plugin", "build", "-o", built);
    const wagon = readdirSync(built).find((name) => name.endsWith(".wgn"))!;
    const uploaded = await node.cfy("plugins", "upload", join(built, wagon), "-y", join(built, "plugin.yaml"));
    cleanUps.push(["plugins", "delete", /id is (\S+)/.exec(uploaded)![1]!]);
    await node.cfy("blueprints", "upload", join(built, "blueprints/cluster.yaml"), "-b", ID);
    cleanUps.push(["blueprints", "delete", ID]);
    await node.cfy("secrets", "create", `${ID}_ssh_key`, "--hidden-value", "-f", SSH_KEY);
    cleanUps.push(["secrets", "delete", `${ID}_ssh_key`]);
    await node.cfy("deployments", "create", ID, "-b", ID, "-i", site.inputsFile);
    cleanUps.push(["deployments", "delete", ID, "--force"], start("uninstall", "ignore_failure=true"));
  });

  it("installs a cluster", async () => {
    await node.cfy(...start("install"));
    assert.deepEqual(await readyNodes(MASTER), [nameOf(MASTER)]);
    assert.match(await node.cfy("deployments", "outputs", ID), new RegExp(`cfy secrets get ${ID}_kubeconfig`));
  });

  it("has a kubeconfig that works among its secrets, and hides those that give access", async () => {
    const secret = (name: string) =>
      json<{ value: string; is_hidden_value: boolean }>("secrets", "get", `${ID}_${name}`);
    const [kubeconfig, token, address] = await Promise.all(
      ["kubeconfig", "bootstrap_token", "kubernetes_master_ip"].map(secret),
    );
    assert.deepEqual(
      [kubeconfig, token, address].map((each) => each!.is_hidden_value),
      [true, true, false],
    );
    assert.equal(address!.value, addressOf(MASTER));
    const asAdmin = "cat >/run/test.conf; kubectl --kubeconfig /run/test.conf auth can-i '*' '*'; rm /run/test.conf";
    assert.equal(await on(MASTER, asAdmin, { input: kubeconfig!.value }), "yes");
  });

  it("scales out", async () => {
    await node.cfy(...scale(1));
    assert.deepEqual(await readyNodes(MASTER), [MASTER, FIRST].map(nameOf));
  });

  it("shows a second user no credential, and refuses their workflow before it changes a machine", async function () {
    if (!SECOND_USER.name) this.skip();
    await useTestManager(colleague, SECOND_USER);
    const secret = async (name: string) =>
      (JSON.parse(await colleague.cfy("secrets", "get", `${ID}_${name}`, "--json")) as { value: string }).value;
    assert.equal(await secret("kubeconfig"), "*********");
    assert.equal(await secret("kubernetes_master_ip"), addressOf(MASTER));
    const before = await processIdentities([MASTER, FIRST], ["kubelet"]);
    const output = await fails(colleague.start(start("stop", '{"node_ids": ["worker"]}')));
    assert.match(output, new RegExp(`\\[secret-hidden\\][^]*Run the workflow as ${FIRST_USER.name}`));
    assert.deepEqual(await processIdentities([MASTER, FIRST], ["kubelet"]), before);
    assert.deepEqual(await cordoned(), []);
  });

  it("takes all new machines out again when a scale-out fails on one of them", async () => {
    const policy = JSON.stringify({ apiVersion: "v1", kind: "List", items: refuseLabels(nameOf(THIRD)) });
    await on(MASTER, "kubectl --kubeconfig /etc/kubernetes/admin.conf apply -f -", { input: policy });
    assert.match(await fails(node.start(scale(2))), /the test refuses this label/);
    assert.deepEqual(await nodes(), [MASTER, FIRST].map(nameOf));
    await Promise.all([SECOND, THIRD].map(isSpare));
    await kubectl(MASTER, "delete", "validatingadmissionpolicybinding", "refuse-labels");
  });

  it("goes on after that, and heals a dead worker onto a spare", async () => {
    await lab("stop", FIRST);
    await node.cfy(...start("heal"));
    worker = SECOND;
    assert.deepEqual(await nodes(), [MASTER, SECOND].map(nameOf));
    assert.deepEqual(await readyNodes(MASTER), [MASTER, SECOND].map(nameOf));
  });

  it("refuses an update with a bad input, and stores nothing of it", async () => {
    const before = await processIdentities([MASTER, worker], ["kubelet"]);
    const output = await fails(node.start(update({ pod_cidr: "garbage", worker_labels: { tier: "b" } })));
    assert.match(output, /pod_cidr[^]*No machine was changed, and no input was stored/);
    assert.doesNotMatch(await node.cfy("deployments", "inputs", ID), /garbage/);
    assert.equal(await kubectl(MASTER, "get", "nodes", "-l", "tier=b", "-o", "name"), "");
    assert.deepEqual(await processIdentities([MASTER, worker], ["kubelet"]), before);
  });

  it("updates", async () => {
    await node.cfy(...update({ worker_labels: { tier: "b" } }));
    assert.equal(await kubectl(MASTER, "get", "nodes", "-l", "tier=b", "-o", "name"), `node/${nameOf(worker)}`);
  });

  it("only plans a maintenance that is given plan=true", async () => {
    assert.match(await node.cfy(...start("maintain", "plan=true", "command=touch /run/maintained")), /10\.77\./);
    for (const host of [MASTER, worker]) await on(host, "test ! -e /run/maintained");
  });

  it("finishes a cancelled maintenance at the first resume", async () => {
    const command = "touch /run/begun; until [ -e /run/go ]; do sleep 1; done; touch /run/ended";
    const running = node.start(start("maintain", JSON.stringify({ command, machines: addressOf(worker) })));
    await until("the command runs", () => on(worker, "ls /run/begun 2>/dev/null || :"), 600);
    const executions = await json<{ id: string; status: string }[]>("executions", "list", "-d", ID);
    const { id } = executions.find(({ status }) => status === "started")!;
    const read = () => json<{ status: string; error: string }>("executions", "get", id);
    await node.cfy("executions", "cancel", id);
    await running.result;
    assert.equal((await read()).status, "cancelled");
    assert.deepEqual(await cordoned(), [`node/${nameOf(worker)}`]);

    await node.cfy("executions", "resume", id);
    await on(worker, "touch /run/go");
    await until("the execution ends", async () => /completed|failed/.test((await read()).status), 600);
    const { status, error } = await read();
    assert.equal(status, "completed", error);
    await on(worker, "test -e /run/ended");
    assert.deepEqual(await cordoned(), []);
  });

  it("starts after a stop", async () => {
    await node.cfy(...start("stop", '{"node_ids": ["worker"]}'));
    assert.equal(await on(worker, "systemctl is-active kubelet || :"), "inactive");
    await node.cfy(...start("start", '{"node_ids": ["worker"]}'));
    assert.deepEqual(await readyNodes(MASTER), [MASTER, worker].map(nameOf));
  });

  it("finds the cluster healthy, and proves that pods work", async () => {
    await node.cfy(...start("check_status"));
    await node.cfy(...start("verify"));
  });

  it("scales in", async () => {
    await node.cfy(...scale(-1));
    assert.deepEqual(await nodes(), [nameOf(MASTER)]);
    await isSpare(worker);
  });

  it("uninstalls, and leaves no secret of the cluster", async () => {
    await node.cfy(...start("uninstall"));
    await Promise.all([MASTER, worker].map(isSpare));
    const secrets = await json<{ key: string }[]>("secrets", "list", "--search", `${ID}_`);
    assert.deepEqual(
      secrets.map(({ key }) => key),
      [`${ID}_ssh_key`],
    );
  });
});
