import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { after, describe, it } from "mocha";
import { weaveObjects } from "../../plugin/networks/weave.js";
import { settingsWith } from "../plugin/settings.js";
import * as h from "./harness/index.js";

const [MASTER, A, B] = [11, 12, 13] as const;
const ALL = [MASTER, A, B];

describe("installing a cluster", () => {
  h.useHosts(ALL);
  const site = new h.Site({ masters: [MASTER], workers: [A, B] });
  after(() => site.dispose());
  const secret = async (key) => (await site.json<{ value: string }>("secrets", "get", key)).value;
  const allReady = () => h.eventually(async () => assert.deepEqual(await h.readyNodes(MASTER), ALL.map(h.nameOf)));

  it("resets and retries a failed init, and ends with Ready nodes", async () => {
    // kubeadm as found first on the PATH: its first init stops halfway.
    await h.on(
      MASTER,
      `cat >/usr/local/sbin/kubeadm <<'END'
#!/bin/sh
if [ "$1 $2" = "init --config" ] && mkdir /failed-once; then
  /usr/bin/kubeadm init phase certs all --config "$3"; echo "error: the disk hiccuped"; exit 1
fi
exec /usr/bin/kubeadm "$@"
END
chmod +x /usr/local/sbin/kubeadm`,
    );
    const { output } = await site.install();
    await h.on(MASTER, "rm /usr/local/sbin/kubeadm");
    for (const host of ALL) assert.match(await h.on(host, "iptables -t nat -S KUBE-SERVICES"), /10\.152\.183\.1\/32/);
    assert.match(output, /kubeadm init failed \(attempt 1 of 3\).*the disk hiccuped/);
    assert.match(output, /Verified that pods work on 3 nodes/);
    await allReady();
  });

  it("carries traffic from a pod to a Service on another node, by name", async () => {
    assert.equal((await h.checkTraffic(MASTER, { from: A, to: B })).answer, `Hello from ${h.nameOf(B)}`);
  });

  it("puts the two CoreDNS replicas on different nodes", async () => {
    const pods = ["-n", "kube-system", "get", "pods", "-l", "k8s-app=kube-dns"];
    const nodes = await h.kubectl(MASTER, ...pods, "-o", "jsonpath={.items[*].spec.nodeName}");
    assert.equal(new Set(nodes.split(" ")).size, 2, nodes);
  });

  const probeTraces = async () => {
    const look =
      "ls /etc/kubernetes/manifests /run; systemctl list-units --all --plain; ctr -n k8s.io containers ls -q 'labels.\"kubewright.io/verify\"' | sed s/^/kubewright-verify-/";
    const seen = [
      ...(await Promise.all(ALL.map((host) => h.on(host, look)))),
      await h.kubectl(MASTER, "get", "pods", "-A"),
    ];
    return seen.join("\n").match(/kubewright-verify\S*/g) ?? [];
  };

  it("verifies nodes that are tainted and cordoned, under Pod Security, and leaves nothing even after a kill", async () => {
    await h.kubectl(MASTER, "taint", "node", h.nameOf(A), "only=db:NoSchedule");
    await h.kubectl(MASTER, "cordon", h.nameOf(B));
    await h.kubectl(MASTER, "label", "namespace", "kube-system", "pod-security.kubernetes.io/enforce=restricted");
    // This getent holds the run until it has been killed.
    await h.on(
      A,
      "printf '#!/bin/sh\\ntouch /run/asked; sleep 5' >/usr/local/sbin/getent; chmod +x /usr/local/sbin/getent",
    );
    const killed = site.spawn(["verify"]);
    await h.eventually(() => h.on(A, "test -e /run/asked && rm /usr/local/sbin/getent"));
    killed.child.kill("SIGKILL");
    assert.notDeepEqual(await probeTraces(), []);
    const { output } = await site.run("verify");
    assert.equal(output.match(/passed +A pod started, resolved .* and a pod on node/g)?.length, 3, output);
    await h.kubectl(MASTER, "label", "namespace", "kube-system", "pod-security.kubernetes.io/enforce-");
    await h.kubectl(MASTER, "uncordon", h.nameOf(B));
    await h.kubectl(MASTER, "taint", "node", h.nameOf(A), "only-");
    await h.eventually(async () => assert.deepEqual(await probeTraces(), []));
  });

  it("names a node where no pod starts and one that reaches no Service, with etcdctl in /usr/bin", async () => {
    const calico = JSON.stringify({ name: "k8s-pod-network", cniVersion: "0.3.1", plugins: [{ type: "calico" }] });
    const drop = "PREROUTING -t raw -d 10.152.183.1 -j DROP";
    await h.on(A, "cat >/etc/cni/net.d/10-calico.conflist", { input: calico });
    await h.on(B, `iptables -I ${drop}`);
    await h.on(MASTER, "cd /proc/$(pgrep -x etcd)/root/usr; mkdir -p bin; mv local/bin/etcdctl bin/");
    const [verify, status] = await Promise.all([site.attempt("verify"), site.attempt("status")]);
    await h.on(A, "rm /etc/cni/net.d/10-calico.conflist");
    await h.on(B, `iptables -D ${drop}`);
    assert.deepEqual([verify.status, status.status], [2, 2], verify.output + status.output);
    assert.match(verify.output, new RegExp(`${h.addressOf(A)}: No pod can start: .*"calico".*\\n.*10-calico.conflist`));
    assert.match(verify.output, new RegExp(`${h.addressOf(B)}: A pod cannot reach the Service kubernetes`));
    assert.match(status.output, new RegExp(`${h.addressOf(A)}.*blocked +No pod can start[^]*1 of 1 members healthy`));
  });

  it("completes a pod's call to a Service that began before kube-proxy had its rules", async () => {
    const spec = { nodeName: h.nameOf(A), terminationGracePeriodSeconds: 0 };
    const overrides = ["--overrides", JSON.stringify({ spec })];
    await h.kubectl(MASTER, "run", "early", "--image", h.BUSYBOX_IMAGE, ...overrides, "--", "sleep", "600");
    await h.kubectl(MASTER, "wait", "pod/early", "--for=condition=Ready", "--timeout=300s");
    // The packet filter as after a boot.
    await h.on(A, "pkill -STOP -x kube-proxy; iptables -t nat -F; systemctl restart kubewright-routes");
    const hold = () => h.on(A, "iptables-save -c | grep 'kubewright-routed.*DROP' || true");
    await h.eventually(async () => assert.notEqual(await hold(), ""), 60);
    const call = h.kubectl(MASTER, "exec", "early", "--", "nc", "-w", "120", "10.152.183.1", "443", "-e", "echo");
    await h.eventually(async () => assert.match(await hold(), /^\[[1-9]/), 60);
    await h.on(A, "pkill -KILL -x kube-proxy");
    await call;
    await h.eventually(async () => assert.equal(await hold(), ""), 60);
    await h.kubectl(MASTER, "delete", "pod", "early", "--force");
  });

  it("publishes secrets and properties, and gives the SSH user and root a kubeconfig", async () => {
    assert.equal(await secret("kubernetes_master_ip"), h.addressOf(MASTER));
    assert.equal(await secret("kubernetes_master_port"), "6443");
    const command = await h.on(MASTER, "kubeadm token create --print-join-command");
    assert.ok(command.includes(await secret("bootstrap_hash")));
    assert.ok((await h.on(MASTER, "kubeadm token list")).includes(await secret("bootstrap_token")));
    assert.match((await site.run("node-instances", "list", "--json")).stdout, /"bootstrap_token": ?"bootstrap_token"/);
    assert.match(await h.on(MASTER, "env -u KUBECONFIG HOME=/root kubectl get nodes"), /control-plane/);
    assert.equal(await h.on(MASTER, `stat -c '%U %a' ~${h.SSH_USER}/admin.conf`), `${h.SSH_USER} 600`);
  });

  it("restarts nothing when install, and each of its operations, runs again", async () => {
    const before = await h.processIdentities(ALL);
    await site.install();
    for (const operation of ["create", "configure", "start"]) {
      const parameters = [
        "-p",
        `operation=cloudify.interfaces.lifecycle.${operation}`,
        "-p",
        "run_by_dependency_order=true",
      ];
      await site.run("executions", "start", "execute_operation", "-d", site.deployment, ...parameters);
    }
    assert.deepEqual(await h.processIdentities(ALL), before);
    assert.equal(await h.on(MASTER, `grep -c KUBECONFIG ~${h.SSH_USER}/.bashrc`), "1");
  });

  it("refuses a second deployment the same secret names, and then the same machines", async () => {
    const second = ["install", "blueprints/cluster.yaml", "-d", "second", "-i", site.inputsFile];
    assert.match((await site.fail(...second)).output, /deployment lab[^]*secret_prefix/);
    assert.match((await site.fail(...second, "-i", "secret_prefix=two_")).output, new RegExp(`${h.addressOf(A)}.*lab`));
    await site.run("uninstall", "second", "--yes");
    assert.equal(await secret("kubernetes_master_ip"), h.addressOf(MASTER));
  });

  it("renders Weave objects that the API server accepts", async () => {
    const items = weaveObjects(settingsWith({ weave: { mtu: 1300, fast_datapath: false } }), "nft", "a password");
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    const apply = "kubectl --kubeconfig /etc/kubernetes/admin.conf apply --dry-run=server --validate=strict -f -";
    assert.match(await h.on(MASTER, apply, { input: list }), /daemonset.apps\/weave-net created/);
  });

  it("loses no Node and no data in stop and start", async () => {
    const uids = () => h.kubectl(MASTER, "get", "nodes", "-o", "jsonpath={.items[*].metadata.uid}");
    const before = await uids();
    await h.kubectl(MASTER, "create", "configmap", "kept");
    await site.run("executions", "start", "stop", "-d", site.deployment, "--yes");
    assert.equal(await h.on(A, "systemctl is-active kubelet || true"), "inactive");
    await site.run("executions", "start", "start", "-d", site.deployment);
    await allReady();
    assert.doesNotMatch(await h.kubectl(MASTER, "get", "nodes"), /SchedulingDisabled/);
    assert.equal(await uids(), before);
    await h.kubectl(MASTER, "get", "configmap", "kept");
  });

  it("shows no secret in any log, event or property", async () => {
    const token = await secret("bootstrap_token");
    const key = /client-key-data: (\S+)/.exec(await secret("kubeconfig"))![1]!.slice(60, 120);
    // Each value is there once, from asking for it above.
    const printed = site
      .transcript()
      .split("\n")
      .filter((line) => !line.includes('"value"'))
      .join("\n");
    const stored = execFileSync("sh", ["-c", 'find "$1" -type f -exec cat {} +', "sh", site.home], {
      maxBuffer: 1 << 30,
    }).toString("latin1");
    const journal = await h.on(A, "journalctl --no-pager -o cat");
    assert.ok(stored.includes("Running kubeadm join"), "the state's events are searched");
    for (const text of [printed, stored, journal]) for (const value of [token, key]) assert.ok(!text.includes(value));
  });

  it("uninstalls only when told to, and leaves the machines clean", async () => {
    await site.fail("uninstall", site.deployment);
    await h.kubectl(MASTER, "get", "configmap", "kept");
    await site.run("uninstall", site.deployment, "--yes");
    const leftovers = `set +e; find /etc/kubernetes /etc/kubewright /etc/cni/net.d /var/lib/etcd/member ~${h.SSH_USER}/admin.conf -type f ! -name '.*' 2>/dev/null
      pgrep -l 'kube|etcd|coredns'; ip route | grep 10.244; iptables-save | grep KUBE; true`;
    for (const host of ALL) assert.equal(await h.on(host, leftovers), "");
    await site.fail("secrets", "get", "kubeconfig");
  });

  it("installs again on the same machines from a packed copy, where a lone master runs workloads", async () => {
    const folder = join(site.folder, "packed");
    mkdirSync(folder);
    // The copy borrows the checkout's dependencies: the lab's network reaches no registry.
    // npm 10 runs `prepare` in spite of --ignore-scripts, which would rebuild dist/ under the other tests.
    const pack = `npm pack --ignore-scripts --script-shell /bin/true --silent --pack-destination "$1" && tar -xzf "$1"/*.tgz -C "$1" && ln -s "$PWD/node_modules" "$1/package/"`;
    execFileSync("sh", ["-c", pack, "sh", folder]);
    const words = ["install", "cluster.yaml", "-d", "lab", "-i", site.inputsFile, "-i", "worker_count=0"];
    const env = { ...process.env, KUBEWRIGHT_HOME: site.home };
    execFileSync(process.execPath, [join(folder, "package/dist/bin/kubewright.js"), ...words], {
      cwd: site.folder,
      env,
      stdio: "pipe",
    });
    assert.equal(await h.kubectl(MASTER, "get", "nodes", "-o", "jsonpath={.items[*].spec.taints}"), "");
    assert.equal(await h.kubectl(MASTER, "get", "configmap", "kept", "--ignore-not-found"), "");
  });

  it("does not take wiped machines for an installed cluster", async () => {
    await h.on(MASTER, "kubeadm reset -f");
    const given = ["-d", "lab", "-i", site.inputsFile, "-i", "worker_count=0"];
    const runs = ["install", "plan"].map((command) => site.attempt(command, "blueprints/cluster.yaml", ...given));
    const [install, plan] = await Promise.all(runs);
    assert.equal(install.status, 1, install.output);
    assert.match(install.output, /verify-failed[^]*No API server answers/);
    assert.notEqual(plan.status, 0, plan.output);
    assert.doesNotMatch(plan.output, /No changes/);
  });
});
