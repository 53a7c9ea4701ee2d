import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { existsSync, readlinkSync } from "node:fs";
import fc from "fast-check";
import { before, beforeEach, describe, it } from "mocha";
import type { Cluster } from "../../plugin/cluster/cluster.js";
import { parseRenewalState, printRenewalState, renewalReport } from "../../plugin/health/renewal.js";
import { durationSeconds, lifetimeOf } from "../../plugin/kubeadm/renewal-lifetime.js";
import { renewalProgram } from "../../plugin/kubeadm/renewal-program.js";
import { defineExpiry } from "../../plugin/kubeadm/renewal-steps.js";
import { renewsItself } from "../../plugin/kubeadm/renewal-timer.js";
import { renewedKubeconfig } from "../../plugin/kubeadm/stored-kubeconfig.js";
import { base64, readKubeconfig, renderKubeconfig } from "../../plugin/kubernetes/kubeconfig.js";
import { sh } from "../../plugin/ssh/shell.js";
import { contextWith, Sandbox } from "../host/fixture.js";
import { Deployment } from "../plugin/deployment.js";

const DAY = 86_400;

/** With its key, as the kubelet keeps it. */
function certificateFor(days: number): string {
  const words = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=t -days ${days}`;
  return execFileSync("openssl", words.split(" "), { encoding: "utf8", stdio: ["ignore", "pipe", "ignore"] });
}

const kubeconfigWith = (pem: string, host = "192.0.2.1"): string =>
  renderKubeconfig("k", { host, port: 6443 }, "CA", {
    "client-certificate-data": base64(pem),
    "client-key-data": base64("KEY"),
  });

const master = (inputs = {}) => new Deployment({ master: 1, worker: 0 }, inputs).node("m1");

describe("the renewal of certificates", () => {
  const box = new Sandbox();
  let [old, fresh] = ["", ""];
  before(() => void ([old, fresh] = [certificateFor(100), certificateFor(800)]));

  it("is due with a third of the lifetime left, whatever that is", () => {
    const kubeadm_config = [{ kind: "ClusterConfiguration", certificateValidityPeriod: "1h30m" }];
    assert.equal(lifetimeOf(master({ kubeadm_config }).cluster).dueSeconds, 1800);
    assert.equal(Math.floor(lifetimeOf(master().cluster).dueSeconds / DAY), 121);
    const isRead = (h: number, m: number, s: number) => durationSeconds(`${h}h${m}m${s}s`) === h * 3600 + m * 60 + s;
    fc.assert(fc.property(fc.nat(99_999), fc.nat(99), fc.nat(99), isRead), { seed: 1 });
    fc.assert(
      fc.property(
        fc.string({ unit: fc.constantFrom(..."019.hmsd- ") }),
        (text) => !Number.isNaN(durationSeconds(text)),
      ),
      { seed: 1 },
    );
  });

  it("is on unless the inputs say otherwise, but on an adopted master only if they ask for it", () => {
    const renews = (auto_renew_certificates: unknown, adopted: boolean) => {
      const node = master({ auto_renew_certificates });
      return renewsItself({ ...node, member: { ...node.member, adopted } });
    };
    assert.deepEqual([renews(undefined, false), renews(false, false)], [true, false]);
    assert.deepEqual([renews(undefined, true), renews(true, true)], [false, true]);
  });

  it("reads a certificate's expiry as OpenSSL does, also after 2049", () => {
    for (const pem of [old, certificateFor(20_000)]) {
      box.write("a.pem", pem.replaceAll("\n", "\r\n"));
      box.write("a.conf", kubeconfigWith(pem));
      const read = box.run(sh`${defineExpiry}; expiry_of ${box.path("a.pem")}; expiry_of ${box.path("a.conf")}`);
      assert.equal(read, `${Date.parse(new X509Certificate(pem).validTo) / 1000}\n`.repeat(2));
    }
  });

  describe("by the timer's program", () => {
    const RESTARTS = /^ctr .* kill|^systemctl restart/;
    const CHANGES = /^kubeadm certs| patch |^ctr .* kill|^systemctl restart/;
    const lease = (holderIdentity: string, age: number) =>
      JSON.stringify({ holderIdentity, leaseDurationSeconds: 120, renewTime: new Date(Date.now() - age * 1000) });
    const run = () => box.attempt(renewalProgram(master()));
    const state = () => parseRenewalState(box.run(printRenewalState));
    const passDays = (days: number) =>
      box.program("date", `[ "$*" != +%s ] || exec expr $(/bin/date +%s) + ${days * DAY}\nexec /bin/date "$@"`);
    /** Each look at the clock finds it ten minutes later. */
    const hurryClock = () =>
      box.program(
        "date",
        `[ "$*" = +%s ] || exec /bin/date "$@"\necho >>ticks; expr $(/bin/date +%s) + $(wc -l <ticks) \\* 600`,
      );

    beforeEach(() => {
      for (const name of ["joined", "ca.crt", "ca.key"])
        box.write(`${name === "joined" ? "var/lib/kubewright" : "etc/kubernetes/pki"}/${name}`, "");
      box.write("etc/kubernetes/manifests/kube-apiserver.yaml", "");
      box.write("etc/kubernetes/pki/apiserver.crt", old);
      box.write("etc/kubernetes/admin.conf", kubeconfigWith(old));
      box.write("new/apiserver", fresh);
      box.write("new/admin.conf", kubeconfigWith(fresh));
      box.write("lease", "{}");
      box.write("down", "");
      box.write("pods", "");
      box.write("container", "a\n");
      box.write("etc/passwd", ["ops", "guest"].map((user) => `${user}:x:1:1::${box.path(user)}:/bin/sh\n`).join(""));
      box.program("sync", "");
      box.program("sleep", "exit 1");
      box.program("setpriv", 'shift 5; exec "$@"');
      box.program("pgrep", "exit 1");
      box.program("systemctl", 'case "$*" in *kubewright-step) [ -e step ] ;; *kubelet) [ ! -e stopped ] ;; esac');
      box.program(
        "kubeadm",
        `case "$1 $3" in
          "certs apiserver") cp new/apiserver etc/kubernetes/pki/apiserver.crt ;;
          "certs admin.conf") cp new/admin.conf etc/kubernetes ;;
          kubeconfig*) cat new/admin.conf ;;
        esac`,
      );
      box.program(
        "kubectl",
        `case "$*" in
          *readyz) ! echo "$*" | grep -qf down ;;
          *"get nodes"*) printf '192.0.2.1 fd77::1\\n192.0.2.2\\n' ;;
          *"get pods"*) echo "kube-apiserver-m1 $(cat "ready-$(cat container)" || echo true) containerd://$(cat container)"; cat pods ;;
          *"get lease"*) echo "7|earlier|$(cat lease)" ;;
        esac`,
      );
      box.program(
        "ctr",
        `case "$3 $4" in
          "containers ls") case $6 in *==etcd,*) echo etcd ;; *) cat container ;; esac ;;
          "tasks ls") echo "$(cat container) 1 RUNNING"; echo etcd 2 RUNNING ;;
          "tasks kill") echo b >container ;;
        esac`,
      );
    });

    it("changes nothing before it is due", () => {
      passDays(-30);
      assert.equal(run().code, 0);
      assert.deepEqual(box.calls(CHANGES), []);
    });

    it("renews and restarts under the lock, and puts the Lease back as it was", () => {
      const crashed = lease("upgrade by ann", 600);
      box.write("lease", crashed);
      assert.equal(run().code, 0);
      const calls = box.calls(CHANGES);
      const patches = [calls[0]!, calls.at(-1)!].map((call) => JSON.parse(call.replace(/.* -p /, "")) as unknown[]);
      assert.match(JSON.stringify(patches[0]), /resourceVersion","value":"7".*"certificate renewal on m1"/);
      assert.match(JSON.stringify(patches[1]), /"earlier"/);
      assert.deepEqual(patches[1]!.at(-1), { op: "add", path: "/spec", value: JSON.parse(crashed) as object });
      assert.match(calls.slice(1, -1).join("\n"), /^kubeadm certs renew apiserver .*\n.* admin.conf .*\n.* kill a$/);
      assert.equal(run().code, 0);
      assert.deepEqual(box.calls(CHANGES), []);
    });

    it("refreshes the exact copies of the admin kubeconfig, and no other file", () => {
      for (const copy of ["ops/admin.conf", "ops/.kube/config"]) box.write(copy, kubeconfigWith(old));
      box.write("guest/admin.conf", "mine");
      run();
      assert.deepEqual(
        ["ops/admin.conf", "ops/.kube/config", "guest/admin.conf"].map((copy) => box.read(copy)),
        [kubeconfigWith(fresh), kubeconfigWith(fresh), "mine"],
      );
    });

    const WAITS: Record<string, [file: string, content: () => string, delay?: RegExp]> = {
      "a workflow holds the Lease": ["lease", () => lease("update by ann", 5)],
      "a workflow holds the lock on the machines": ["var/lib/kubewright-lease.json", () => lease("heal by ann", 5)],
      "a workflow's step runs": ["step", () => ""],
      "the master is stopped": ["stopped", () => ""],
      "another API server is down": ["down", () => "192.0.2.2", /192\.0\.2\.2:6443 is not ready/],
      "another master's scheduler has not come back": [
        "pods",
        () => "kube-scheduler-m2 false c",
        /scheduler-m2 is not/,
      ],
      "a pod of the control plane has no status": ["pods", () => "kube-scheduler-m2  ", /scheduler-m2 is not/],
      "no API server answers": ["down", () => "https", /No API server/],
      "etcd is not known to be healthy": ["etc/kubernetes/manifests/etcd.yaml", () => "", /etcd members/],
    };
    for (const [when, [file, content, delay = /^$/]] of Object.entries(WAITS)) {
      it(`changes nothing while ${when}`, () => {
        box.write(file, content());
        assert.equal(run().code, 0);
        assert.deepEqual(box.calls(CHANGES), []);
        assert.match(state().delay ?? "", delay);
      });
    }

    it("gives the admin kubeconfig to nobody, if it was empty at an earlier attempt", () => {
      box.write("var/lib/kubewright/renewal/former-admin", box.run(sh`sha256sum </dev/null`));
      box.write("ops/admin.conf", "");
      box.write("guest/notes", "");
      assert.equal(run().code, 0);
      assert.deepEqual([box.read("ops/admin.conf"), existsSync(box.path("guest/admin.conf"))], ["", false]);
    });

    it("fails if a program runs again but does not become ready", () => {
      box.write("ready-b", "false");
      hurryClock();
      assert.equal(run().code, 1);
      assert.match(state().failure ?? "", /has not come back.*kube-apiserver is not ready/);
    });

    it("fails, and tries again, if a program cannot be stopped", () => {
      box.program(
        "ctr",
        'case "$3 $4" in "containers ls") echo a ;; "tasks ls") echo a 1 RUNNING ;; *) exit 1 ;; esac',
      );
      hurryClock();
      run();
      assert.match(state().failure ?? "", /could not be stopped/);
      box.calls(CHANGES);
      run();
      assert.deepEqual(box.calls(RESTARTS), ["ctr -n k8s.io tasks kill a"]);
    });

    it("stops waiting for a sick master in the last week, and leaves etcd running", () => {
      box.write("etc/kubernetes/manifests/etcd.yaml", "");
      passDays(95);
      assert.equal(run().code, 0);
      assert.deepEqual(box.calls(RESTARTS), ["ctr -n k8s.io tasks kill a"]);
    });

    it("revives an expired master and its kubelet although no API server answers", () => {
      const current = "var/lib/kubelet/pki/kubelet-client-current.pem";
      box.write(current, old);
      box.write("down", "https");
      passDays(101);
      assert.equal(run().code, 0);
      assert.deepEqual([box.read(current), box.read("etc/kubernetes/pki/apiserver.crt")], [`${fresh}KEY`, fresh]);
      assert.match(readlinkSync(box.path(current)), /kubelet-client-\d{4}/);
      assert.match(box.calls(RESTARTS).join(), /kill a,systemctl restart kubelet$/);
    });

    it("keeps an expired master's restart for later while a workflow runs", () => {
      passDays(101);
      box.write("lease", lease("update by ann", -102 * DAY));
      run();
      assert.deepEqual(box.calls(RESTARTS), []);
      box.write("lease", "{}");
      run();
      assert.match(box.calls(/^kubeadm certs|kill/).join(), /^ctr -n k8s.io tasks kill a$/);
    });

    it("leaves the certificates of an external CA alone", () => {
      box.run(sh`rm /etc/kubernetes/pki/ca.key`);
      assert.equal(run().code, 0);
      assert.deepEqual([box.calls(CHANGES), state().hasExternalCa], [[], true]);
    });

    it("keeps the note of a failure until the whole control plane runs", () => {
      passDays(-30);
      box.write("var/lib/kubewright/renewal/outcome", "failed It has not started again.\n");
      box.write("container", "");
      run();
      assert.equal(state().failure, "It has not started again.");
      box.write("container", "b\n");
      run();
      assert.equal(state().failure, undefined);
    });

    it("notes a failure for status, restarts nothing, and gives the lock back", () => {
      box.program("kubeadm", 'case $1 in certs) echo "error: no space left on device"; exit 1 ;; esac');
      assert.equal(run().code, 1);
      assert.match(box.calls(CHANGES).join("\n"), /^.* patch .*\nkubeadm .*\n.* patch .*"earlier".*$/);
      assert.match(state().failure ?? "", /could not renew apiserver: error: no space left/);
      assert.ok(!existsSync(box.path("run/kubewright-certificates/lease.json")));
    });
  });

  describe("as kubewright sees it", () => {
    function storing(kubeconfig: string): Cluster {
      const { cluster } = master();
      cluster.record.initialised = true;
      Object.assign(cluster.ctx, contextWith({ kubeconfig }));
      cluster.host = () => Object.assign(box.host, { probe: () => Promise.resolve(undefined) });
      return cluster;
    }
    const report = (cluster: Cluster, output: string, certificateDaysLeft: number) =>
      renewalReport(cluster, [
        { node: cluster.nodes()[0]!, health: { renewal: parseRenewalState(output), certificateDaysLeft } },
      ]);

    it("gives a secret that is due the master's new certificate, and keeps its server", async () => {
      box.write("etc/kubernetes/admin.conf", kubeconfigWith(fresh));
      const renewed = await renewedKubeconfig(storing(kubeconfigWith(old, "192.0.2.100")));
      assert.deepEqual(readKubeconfig(renewed!), readKubeconfig(kubeconfigWith(fresh, "192.0.2.100")));
      assert.equal(await renewedKubeconfig(storing(kubeconfigWith(fresh))), undefined);
      box.write("etc/kubernetes/admin.conf", kubeconfigWith(old));
      assert.equal(await renewedKubeconfig(storing(kubeconfigWith(old))), undefined);
    });

    it("is reported with the next step", async () => {
      const cluster = storing(kubeconfigWith(fresh));
      const said = async (output: string, days = 300) => (await report(cluster, output, days)).warnings.join("\n");
      assert.equal(await said(""), "");
      assert.match(await said("renewal_timer off"), /No timer renews .* An update sets it/);
      assert.match(await said("", 20), /within 30 days. Run: kubewright renew-certificates$/);
      assert.match(await said("external_ca ca", 20), /^[^\n]*CA is external[^\n]*$/);
      assert.match(await said("renewal_failed No space."), /failed on 192.0.2.1. No space./);
      assert.equal((await report(cluster, "renewal_failed No space.", 100)).failed, true);
      const { warnings, kubeconfigDaysLeft } = await report(storing(kubeconfigWith(old)), "", 300);
      assert.match(warnings.join(), /secret kubeconfig expires within 100 days/);
      assert.equal(kubeconfigDaysLeft, 99);
    });
  });
});
