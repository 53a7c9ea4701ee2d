import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { filesHolding, keysOf } from "../backup/disk-search.js";
import * as h from "../lab/harness/index.js";

const [MASTER, WORKER, ADDED] = [75, 76, 77] as const;
const planted = (name: string): string => `${name}-${randomBytes(12).toString("hex")}`;
const [VALUE, REGISTRY_PASSWORD, FILE_CONTENT] = ["value", "registry", "file"].map(planted) as [string, string, string];
const SNAPSHOTS = "/var/lib/kubewright/snapshots";

/** Has the Secret in its environment, in a volume, in its log, in its own file system and in an emptyDir. */
function podSpec(host: number): object {
  const use = 'echo "$VALUE"; echo "$VALUE" >/tmp/copy; cp /secret/value /scratch; trap exit TERM; sleep 86400 & wait';
  const container = {
    name: "main",
    image: h.BUSYBOX_IMAGE,
    command: ["sh", "-c", use],
    env: [{ name: "VALUE", valueFrom: { secretKeyRef: { name: "planted", key: "value" } } }],
    volumeMounts: ["secret", "scratch"].map((name) => ({ name, mountPath: `/${name}` })),
  };
  return {
    nodeSelector: { "kubernetes.io/hostname": h.nameOf(host) },
    tolerations: [{ key: "node-role.kubernetes.io/control-plane" }],
    containers: [container],
    volumes: [
      { name: "secret", secret: { secretName: "planted" } },
      { name: "scratch", emptyDir: {} },
    ],
  };
}

async function runPod(name: string, host: number): Promise<void> {
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { name }, spec: podSpec(host) };
  await h.eventually(() => h.kubectlApply(MASTER, pod));
  await h.eventually(() => h.kubectl(MASTER, "wait", `pod/${name}`, "--for=condition=Ready", "--timeout=20s"));
}

async function runDeployment(name: string, host: number): Promise<void> {
  const labels = { app: name };
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: podSpec(host) } };
  await h.kubectlApply(MASTER, { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec });
  await h.eventually(() => h.kubectl(MASTER, "rollout", "status", `deployment/${name}`, "--timeout=20s"));
}

const isCordoned = async (host: number): Promise<boolean> =>
  (await h.kubectl(MASTER, "get", "node", h.nameOf(host), "-o=jsonpath={.spec.unschedulable}")) === "true";

/** Each test goes on with the cluster that the one before has left. */
describe("what a drain spares, and what a machine keeps once it is released", () => {
  h.useHosts([MASTER, WORKER, ADDED]);
  const site = new h.Site({ masters: [MASTER], workers: [WORKER] });
  const noMasters = { master_hosts: undefined, master_count: undefined };
  const added = new h.Site({ masters: [], workers: [ADDED] }, noMasters, "added");
  after(() => Promise.all([site.dispose(), added.dispose()]));

  const kubeconfig = `/home/${h.SSH_USER}/.kube/config`;
  const viewerToken = (): Promise<string> => h.on(WORKER, `sed -n 's/^ *token: //p' ${kubeconfig}`);
  const statusFor = (token: string): Promise<string> =>
    h.on(MASTER, "curl -sk -o /dev/null -w '%{http_code}' -H @- https://localhost:6443/api/v1/pods", {
      input: `Authorization: Bearer ${token}`,
    });

  before("install, and plant a Secret", async () => {
    await site.run("secrets", "create", "registry", "-s", REGISTRY_PASSWORD);
    await site.run("secrets", "create", "licence", "-s", FILE_CONTENT);
    const login = { "registry.example.test": { username: "ada", password_secret: "registry" } };
    site.setInputs({
      worker_user_kubeconfig: true,
      registries: { ...(site.inputs.registries as object), ...login },
      extra_files: [{ path: "/etc/shop/licence", secret: "licence" }],
      snapshots: { schedule: "yearly" },
    });
    await site.install();
    await h.kubectlApply(MASTER, {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "planted" },
      stringData: { value: VALUE },
    });
  });

  it("gives the workers' users a token that expires, and that only the worker can renew", async () => {
    const first = await viewerToken();
    const { exp, iat } = JSON.parse(Buffer.from(first.split(".")[1]!, "base64url").toString());
    assert.equal(exp - iat, 86_400);
    assert.equal(await statusFor(first), "200");
    const renew = `runuser -l ${h.SSH_USER} -c 'kubectl -n kube-system create token kubewright-viewer'`;
    assert.match((await h.tryOn(WORKER, renew)).stderr, /forbidden/);
    await h.on(WORKER, "systemctl is-enabled kubewright-viewer.timer; systemctl start kubewright-viewer.service");
    await h.eventually(async () => (await viewerToken()) !== first);
    assert.equal(await statusFor(await viewerToken()), "200");
    await h.eventually(() => site.run("plan"), 60);
  });

  it("leaves no snapshot on the master after a backup, nor after one that is killed", async () => {
    const words = (name: string): string[] => [
      ...["backup", "--file", join(site.folder, name)],
      ...["--passphrase-file", site.write("passphrase", "a long passphrase")],
    ];
    const inEtcdOnly = async (): Promise<void> =>
      assert.deepEqual(
        (await filesHolding(MASTER, [VALUE])).filter((path) => !path.startsWith("/var/lib/etcd/member/")),
        [],
      );
    await site.run(...words("whole.kwb"));
    await inEtcdOnly();
    assert.equal(await h.on(MASTER, "systemctl list-units --no-legend 'kubewright-backup-*'"), "");

    // The backup's next step calls sha256sum, which waits here until the kill.
    await h.on(MASTER, "cat >/usr/local/sbin/sha256sum; chmod +x /usr/local/sbin/sha256sum", {
      input: "#!/bin/sh\ntouch /run/held; while [ -e /run/held ]; do sleep 0.1; done\n",
    });
    const killed = site.spawn(words("killed.kwb"));
    await h.eventually(() => h.on(MASTER, "test -e /run/held"));
    killed.child.kill("SIGKILL");
    await killed.done;
    await h.on(MASTER, "rm /usr/local/sbin/sha256sum /run/held");
    await inEtcdOnly();
  });

  it("drains a worker that was added without a kubeconfig, within its budgets, before it is reset", async () => {
    const command = await h.on(MASTER, "kubeadm token create --print-join-command");
    added.setInputs({ join_command_file: added.write("join.txt", command) });
    // The routed network needs the kubeconfig at install.
    const admin = added.write("admin.conf", await h.on(MASTER, "cat /etc/kubernetes/admin.conf"));
    await added.run("secrets", "create", "kubeconfig", "-f", admin);
    await added.install("blueprints/workers.yaml");
    await added.run("secrets", "delete", "kubeconfig");
    await Promise.all([runPod("bare", ADDED), runDeployment("shop", ADDED)]);
    assert.match((await added.fail("uninstall", "--yes")).output, /drain-refused[^]*default\/bare/);
    await h.kubectl(MASTER, "delete", "pod", "bare");

    await h.kubectl(MASTER, "create", "pdb", "shop", "--selector=app=shop", "--min-available=1");
    const { output } = await added.fail("uninstall", "--yes", "--drain-timeout", "3");
    assert.match(output, /drain-blocked[^]*default\/shop-[^]*disruption budget/);
    assert.equal(await isCordoned(ADDED), false);

    await h.kubectl(MASTER, "delete", "pdb", "shop");
    const keys = await keysOf(ADDED);
    await added.run("uninstall", "--yes");
    assert.equal(await h.kubectl(MASTER, "get", "pods", `--field-selector=spec.nodeName=${h.nameOf(ADDED)}`), "");
    assert.deepEqual(await filesHolding(ADDED, [VALUE, ...keys]), []);
    await h.kubectl(MASTER, "delete", "node", h.nameOf(ADDED));
  });

  it("refuses to drain a pod that has no controller, and names those that lose emptyDir data", async () => {
    await Promise.all([runPod("bare", WORKER), runDeployment("cache", WORKER)]);
    for (const words of [
      ["scale", "workers", "-1", "--yes"],
      ["maintain", "-p", "command=true", "--plan"],
      ["executions", "start", "stop", "--yes"],
    ])
      assert.match((await site.fail(...words)).output, /drain-refused[^]*default\/bare/);
    const { output } = await site.fail("scale", "workers", "-1", "--force");
    assert.match(output, /not-confirmed[^]*nothing recreates them: default\/bare[^]*emptyDir data: .*default\/cache-/);
    assert.equal(await isCordoned(WORKER), false);
  });

  it("leaves no Secret, key or token on a worker that is scaled in, and keeps its images and others' files", async () => {
    const token = await viewerToken();
    const secrets = [VALUE, REGISTRY_PASSWORD, FILE_CONTENT, token, ...(await keysOf(WORKER))];
    const before = (await filesHolding(WORKER, secrets)).join("\n");
    for (const where of [/meta\.db/, /var\/log\/pods/, /config\.toml/, /\.kube\/config/, /shop\/licence/])
      assert.match(before, where);
    const others = ["/etc/kubernetes/cloud.conf", "/etc/kubernetes/pki/oidc.crt", "/var/lib/etcd/member/theirs"];
    await h.on(WORKER, `mkdir -p /var/lib/etcd/member; touch ${others.join(" ")}`);

    await h.on(WORKER, "cat >/run/systemd/system/theirs.service; systemctl daemon-reload; systemctl start theirs", {
      input: "[Unit]\nBindsTo=containerd.service\n[Service]\nExecStart=/bin/sleep infinity\n",
    });

    await site.run("scale", "workers", "-1", "--force", "--yes");
    await h.on(WORKER, "systemctl is-active theirs");
    assert.deepEqual(await filesHolding(WORKER, secrets), []);
    await h.on(WORKER, `ls ${others.join(" ")}`);
    assert.match(await h.on(WORKER, "ctr -n k8s.io images check -q"), /busybox/);
    await h.eventually(async () => assert.equal(await statusFor(token), "401"));
  });

  it("leaves none on a master after an uninstall, and no issued kubeconfig in the store", async () => {
    await runPod("last", MASTER);
    await site.run("executions", "start", "issue_kubeconfig", "-p", "user=ada");
    await h.on(MASTER, "systemctl start kubewright-snapshot.service");
    await h.on(MASTER, "mkdir -p /etc/kubernetes/tmp; cp -a /var/lib/etcd /etc/kubernetes/tmp/kubeadm-backup-etcd");
    const { value: token } = await site.json<{ value: string }>("secrets", "get", "bootstrap_token");
    const secrets = [VALUE, REGISTRY_PASSWORD, FILE_CONTENT, token.split(".")[1]!, ...(await keysOf(MASTER))];
    assert.match((await filesHolding(MASTER, [VALUE])).join("\n"), RegExp(SNAPSHOTS));

    // As with a network whose daemon has ended, kubeadm cannot take the pods' networks down.
    await h.on(MASTER, "for plugin in /opt/cni/bin/*; do rm $plugin; ln -s /bin/false $plugin; done");
    const { output } = await site.fail("uninstall");
    assert.match(output, /1 etcd snapshot\(s\)[^]*kubeconfig_ada[^]*hostPath/);
    await site.run("uninstall", "--yes");
    assert.deepEqual(await filesHolding(MASTER, secrets), []);
    const left = await site.json<{ key: string }[]>("secrets", "list");
    assert.deepEqual(left.map(({ key }) => key).sort(), ["licence", "registry"]);
  });
});
