import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import * as h from "../lab/harness/index.js";

const [MASTER, A, B] = [26, 27, 28] as const;

const KUBELET_CONFIG = "/var/lib/kubelet/config.yaml";

const web = { app: "web" };
const serve = "trap 'sleep 8; exit' TERM; echo ok >/tmp/index.html; httpd -f -p 8080 -h /tmp & wait";
const deployment = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "web" },
  spec: {
    replicas: 2,
    selector: { matchLabels: web },
    template: {
      metadata: { labels: web },
      spec: {
        containers: [
          {
            name: "main",
            image: h.BUSYBOX_IMAGE,
            command: ["sh", "-c", serve],
            readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 2, timeoutSeconds: 10 },
          },
        ],
      },
    },
  },
};

describe("upgrading from 1.33.4 to 1.34.3", () => {
  h.useHosts([MASTER, A, B]);
  const settings = {
    batch_size: 1,
    kube_proxy_args: "v=3",
    api_server_args: "event-ttl=2h",
    worker_kubelet_args: "max-pods=77",
  };
  const site = new h.Site({ masters: [MASTER], workers: [A, B], version: "1.33.4" }, settings);
  after(() => site.dispose());
  const nodes = (path: string) =>
    h.eventually(() => h.kubectl(MASTER, "get", "nodes", "-o", `jsonpath={.items[*].${path}}`));
  const versions = () => nodes("status.nodeInfo.kubeletVersion");

  const budget = (minAvailable: number) =>
    h.eventually(async () => {
      await h.kubectl(MASTER, "patch", "pdb", "web", "--type=merge", "-p", JSON.stringify({ spec: { minAvailable } }));
      const allowed = await h.kubectl(MASTER, "get", "pdb", "web", "-o", "jsonpath={.status.disruptionsAllowed}");
      assert.equal(Number(allowed), 2 - minAvailable);
    });
  const kubeconfig = async () => (await site.json<{ value: string }>("secrets", "get", "kubeconfig")).value.trim();
  let oldKubeconfig: string;
  const passphrase = site.write("passphrase", "a long passphrase");
  const archive = ["--file", `${site.folder}/before.kwb`, "--passphrase-file", passphrase];

  before("install, with a Service of two replicas and a budget", async () => {
    await site.install();
    oldKubeconfig = await kubeconfig();
    await site.run("backup", ...archive);
    await h.kubectlApply(MASTER, deployment);
    await h.kubectl(MASTER, "expose", "deployment", "web", "--port=80", "--target-port=8080");
    await h.kubectl(MASTER, "create", "pdb", "web", "--selector=app=web", "--min-available=1");
    await h.eventually(() => h.kubectl(MASTER, "rollout", "status", "deployment/web", "--timeout=30s"));
  });

  it("refuses a skipped minor and a downgrade, and a plan changes nothing", async () => {
    const identities = () => h.processIdentities([MASTER, A, B], ["containerd", "kubelet", "etcd"]);
    const before = await identities();
    assert.match((await site.fail("upgrade", "--to", "1.35.0")).output, /skips a minor/);
    assert.match((await site.fail("upgrade", "--to", "1.32.3")).output, /cannot go back/);
    assert.match((await site.run("upgrade", "--to", "1.34.3", "--plan")).output, /would upgrade this master to 1.34.3/);
    assert.deepEqual(await identities(), before);
    assert.equal(await h.on(MASTER, "kubeadm version -o short"), "v1.33.4");
  });

  it("refuses a pod that has no controller, and asks before it discards edits by hand", async () => {
    const upgrade = ["upgrade", "--to", "1.34.3"];
    await h.kubectl(MASTER, "run", "bare", "--image", h.BUSYBOX_IMAGE, "--command", "--", "sleep", "86400");
    await h.eventually(() => h.kubectl(MASTER, "wait", "pod/bare", "--for=condition=PodScheduled"));
    assert.match((await site.fail(...upgrade, "--yes")).output, /drain-refused[^]*default\/bare/);
    await h.kubectl(MASTER, "delete", "pod", "bare", "--force");

    await h.on(A, `echo 'podPidsLimit: 4321' >>${KUBELET_CONFIG}`);
    await h.kubectl(MASTER, "-n", "kube-system", "set", "resources", "deployment/coredns", "--limits=memory=200Mi");
    const { output } = await site.fail(...upgrade);
    const asked = output.slice(output.indexOf("not-confirmed")).match(/^ *- .*/gm) ?? [];
    assert.equal(asked.length, 2, output);
    assert.match(
      asked.join("\n"),
      /config\.yaml .* remove podPidsLimit\.\n.*coredns .* change resources\.limits\.memory/,
    );
    assert.equal(await h.on(MASTER, "kubeadm version -o short"), "v1.33.4");
    await h.on(A, `sed -i /podPidsLimit/d ${KUBELET_CONFIG}`);
  });

  it("resumes after a kill, stops after a canary and at a budget, and the Service answers throughout", async () => {
    const address = await h.kubectl(MASTER, "get", "service", "web", "-o", "jsonpath={.spec.clusterIP}");
    // A request counts as failed if it gets no answer in several tries: one can meet a pod that is just leaving.
    const ask = `curl -fsS -m 5 --retry 6 --retry-delay 1 --retry-all-errors http://${address}/ 2>/dev/null`;
    await h.eventually(() => h.on(MASTER, ask));
    await h.on(
      MASTER,
      `systemd-run -q --unit asker sh -c 'while sleep 2; do ${ask} || echo failed; done >/run/answers'`,
    );

    const killed = site.spawn(["upgrade", "--to", "1.34.3", "-p", "stop_after=canary", "--yes"]);
    await killed.waitFor(/Running kubeadm upgrade apply/);
    await h.eventually(() => h.on(MASTER, "pgrep -x kubeadm"));
    killed.child.kill("SIGKILL");
    const executions = [...(await killed.done).output.matchAll(/\(execution (\S+)\)/g)];
    await site.run("executions", "resume", executions.at(-1)![1], "--yes");
    await h.eventually(async () =>
      assert.deepEqual((await versions()).split(" ").sort(), ["v1.33.4", "v1.34.3", "v1.34.3"]),
    );

    // The canary's drain has left both replicas on the other worker.
    await budget(2);
    const blocked = await site.fail("upgrade", "-p", "drain_timeout=15");
    assert.match(blocked.output, /disruption budget default\/web/);
    assert.match(await versions(), /v1\.33\.4/);
    await budget(1);
    assert.match((await site.run("upgrade")).output, /Verified that pods work/);
    await h.eventually(async () => assert.equal(await versions(), "v1.34.3 v1.34.3 v1.34.3"));

    const answers = (await h.on(MASTER, "systemctl stop asker; cat /run/answers")).split("\n");
    assert.deepEqual(new Set(answers), new Set(["ok"]));
    assert.match(await h.kubectl(MASTER, "get", "--raw", "/version"), /v1\.34\.3/);
  });

  it("has kept the user's settings and a snapshot, and refreshed the kubeconfigs", async () => {
    assert.match(await h.on(MASTER, "pgrep -a kube-apiserver"), /--event-ttl=2h/);
    assert.equal(await nodes("status.capacity.pods"), "110 77 77");
    assert.match(await h.on(MASTER, "ls /var/lib/kubewright/snapshots"), /before-1\.34\.3/);
    assert.doesNotMatch(await h.kubectl(MASTER, "get", "nodes"), /SchedulingDisabled/);
    assert.notEqual(await kubeconfig(), oldKubeconfig);
    assert.equal(await kubeconfig(), await h.on(MASTER, `cat ~${h.SSH_USER}/admin.conf`));
  });

  it("has kept kube-proxy's arguments, and leaves no drift", async () => {
    assert.match(await h.kubectl(MASTER, "-n", "kube-system", "get", "daemonset", "kube-proxy", "-o", "yaml"), /--v=3/);
    await h.eventually(() => site.run("plan"), 180);
  });

  it("resets no master to restore the former release from a repository that lacks it", async () => {
    const repository = { ...(site.inputs.package_repository as object), url: `${h.FILES_URL}/empty` };
    site.setInputs({ package_repository: repository });
    const before = await h.processIdentities([MASTER], ["kubelet", "etcd"]);
    const restore = ["restore", "blueprints/cluster.yaml", "-d", "lab", "-i", site.inputsFile, "--yes"];
    assert.match((await site.fail(...restore, ...archive)).output, /preflight-failed[^]*\[packages\]/);
    assert.deepEqual(await h.processIdentities([MASTER], ["kubelet", "etcd"]), before);
  });

  it("has discarded the edit of CoreDNS that it named", async () => {
    assert.doesNotMatch(
      await h.kubectl(MASTER, "-n", "kube-system", "get", "deployment/coredns", "-o", "yaml"),
      /200Mi/,
    );
  });
});
