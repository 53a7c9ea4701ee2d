/** Three dual-stack masters renew their own certificates, which last an hour here. */
import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { after, before, describe, it } from "mocha";
import { secondsLeftOf } from "../../plugin/kubeadm/stored-kubeconfig.js";
import type { StatusReport } from "../../plugin/report.js";
import { addressOf, eventually, kubectl, lab, on, readyNodes, Site, tryOn, useHosts } from "../lab/harness/index.js";

const MASTERS = [127, 128, 129];
const [FIRST, SECOND, THIRD] = MASTERS as [number, number, number];
const UNIT = "kubewright-certificates";
const MINUTE = 60;

const onAll = (script: string) => Promise.all(MASTERS.map((host) => on(host, script)));

/** Stands in for the passing of time: gives the master certificates that last only this long. */
function shorten(host: number, validity: string): Promise<string> {
  const config = `apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3`;
  const script = `cat >/run/short.yaml; kubeadm certs renew all --config /run/short.yaml
    cat /etc/kubernetes/admin.conf >~ops/admin.conf`;
  return on(host, script, { input: `${config}\ncertificateValidityPeriod: ${validity}\n` });
}

const expireKubelet = `cd /var/lib/kubelet/pki
  kubeadm kubeconfig user --config /run/short.yaml --validity-period 1s --org system:nodes --client-name system:node:$(hostname) |
    sed -n 's/^ *client-.*-data: //p' | base64 -d >expired.pem
  ln -sf $PWD/expired.pem kubelet-client-current.pem`;

/** Fails unless the API server, and etcd towards its clients and its peers, show the certificates that are on disk. */
const servesNewCertificates = `cd /etc/kubernetes/pki
  for each in 6443:apiserver 2379:etcd/server 2380:etcd/peer; do
    served=$(openssl s_client -connect "$(hostname -I | cut -d' ' -f1):\${each%:*}" </dev/null 2>/dev/null | openssl x509) || :
    [ "$served" = "$(openssl x509 -in "\${each#*:}.crt")" ] || { echo "$each is not served" >&2; exit 1; }
  done`;

async function secondsLeftOn(host: number): Promise<number> {
  const pem = await on(host, "cat /etc/kubernetes/pki/apiserver.crt");
  return (Date.parse(new X509Certificate(pem).validTo) - Date.now()) / 1000;
}

/** A master that has given way would try again only a minute later. */
async function hurryWaitingMasters(): Promise<void> {
  await onAll(`systemctl start --no-block ${UNIT}; sleep 4`);
}

const journalOf = (host: number) => on(host, `journalctl -u ${UNIT} -o short-unix --no-pager`);
const lease = (path: string) =>
  kubectl(FIRST, "-n", "kube-system", "get", "lease", "kubewright", "-o", `jsonpath={${path}}`);
const patchLease = (spec: object) =>
  kubectl(FIRST, "-n", "kube-system", "patch", "lease", "kubewright", "--type=merge", "-p", JSON.stringify({ spec }));

describe("certificates that renew themselves", () => {
  useHosts(MASTERS);
  const site = new Site({ masters: MASTERS }, { pod_cidr: ["10.244.0.0/16", "fd00:32::/56"] });
  const status = async () => JSON.parse((await site.attempt("status", "--json")).stdout) as StatusReport;
  const plan = () => site.attempt("plan", "-d", "lab", "-i", site.inputsFile);
  after(() => site.dispose());

  before("install, and let most of the certificates' time pass", async () => {
    const lifetime = { kind: "ClusterConfiguration", certificateValidityPeriod: "1h" };
    site.setInputs({ kubeadm_config: [...(site.inputs.kubeadm_config as object[]), lifetime] });
    await site.install();
    await onAll(`systemctl is-active ${UNIT}.timer && systemctl stop ${UNIT}.timer`);
    await Promise.all(MASTERS.map((host) => shorten(host, "19m")));
    const secret = site.write("kubeconfig", `${await on(FIRST, "cat /etc/kubernetes/admin.conf")}\n`);
    await site.run("secrets", "update", "kubeconfig", "--secret-file", secret);
  });

  it("wait for a workflow that holds the lock", async () => {
    await patchLease({ holderIdentity: "update by ann", renewTime: new Date().toISOString().replace("Z", "000Z") });
    await on(FIRST, `systemctl start ${UNIT}`).finally(() => patchLease({ holderIdentity: null }));
    assert.match(await journalOf(FIRST), /waits for update by ann/);
    assert.ok((await secondsLeftOn(FIRST)) < 19 * MINUTE);
  });

  it("wait while etcd has no member to spare, and status tells of that and of a failure", async () => {
    await on(SECOND, "cd /etc/kubernetes/pki; cp -p ca.key ca.good; echo damaged >ca.key");
    // It gives way until the lock has expired that the install took on the machines, before there was an API.
    await eventually(async () => {
      await tryOn(SECOND, `sleep 5; systemctl start ${UNIT}`);
      assert.match(await journalOf(SECOND), /kubeadm could not renew/);
    }, 180);
    await on(SECOND, "cd /etc/kubernetes/pki; mv ca.good ca.key");
    const cut = `INPUT -p tcp --dport 2379 -s ${addressOf(FIRST)} -j REJECT`;
    await on(THIRD, `iptables -I ${cut}`);
    await on(FIRST, `systemctl start ${UNIT}`).finally(() => on(THIRD, `iptables -D ${cut}`));
    assert.ok((await secondsLeftOn(FIRST)) < 19 * MINUTE);
    const { healthy, warnings } = await status();
    assert.equal(healthy, false);
    assert.match(warnings.join("\n"), /has to wait. Not all etcd members are healthy/);
    assert.match(warnings.join("\n"), new RegExp(`failed on ${addressOf(SECOND)}. kubeadm could not renew apiserver`));
  });

  it("are renewed by timers that fire together, one master at a time, while etcd keeps running", async () => {
    const annotations = await lease(".metadata.annotations");
    const etcds = await onAll("pgrep -x etcd");
    await onAll(`systemctl start ${UNIT}.timer`);
    const journals = await eventually(async () => {
      const all = await Promise.all(MASTERS.map(journalOf));
      if (all.join().includes("Restarting")) await hurryWaitingMasters();
      return all.every((journal) => journal.includes("The control plane is back")) && all;
    }, 300);
    const timeOf = (journal: string, text: string) => parseFloat(journal.split("\n").find((l) => l.includes(text))!);
    const spans = (journals as string[])
      .map((journal) => [timeOf(journal, "Restarting"), timeOf(journal, "is back")] as const)
      .sort(([a], [b]) => a - b);
    assert.ok(spans[0]![1] < spans[1]![0] && spans[1]![1] < spans[2]![0], JSON.stringify(spans));
    for (const host of MASTERS) assert.ok((await secondsLeftOn(host)) > 50 * MINUTE);
    assert.deepEqual(await onAll("pgrep -x etcd"), etcds);
    await onAll(servesNewCertificates);
    await onAll("cmp /etc/kubernetes/admin.conf ~ops/admin.conf");
    await eventually(async () => (await lease(".spec.holderIdentity")) === "", 30);
    assert.equal(await lease(".metadata.annotations"), annotations);
  });

  it("bring back a cluster that was off past their expiry, and its kubelets'", async () => {
    await onAll(`systemctl stop ${UNIT}.timer`);
    await Promise.all(MASTERS.map((host) => shorten(host, "1s")));
    await onAll(expireKubelet);
    await lab("stop", ...MASTERS);
    await lab("start", ...MASTERS);
    await eventually(async () => {
      await onAll("kubectl --kubeconfig ~ops/admin.conf get --raw /readyz");
      return (await readyNodes(FIRST)).length === MASTERS.length;
    }, 180);
    await eventually(async () => {
      await hurryWaitingMasters();
      await onAll(`[ ! -e /var/lib/kubewright/renewal/restart-due ] && [ ! -e /run/${UNIT}/lease.json ]`);
    }, 120);
    await eventually(() => site.run("verify"), 120);
  });

  it("reach the stored kubeconfig, and a master without the timer, by an update that the plan names", async () => {
    await on(THIRD, `systemctl disable --now ${UNIT}.timer; rm /etc/systemd/system/${UNIT}.* /usr/local/sbin/${UNIT}`);
    assert.ok(secondsLeftOf((await site.run("kubeconfig")).stdout)! > 45 * MINUTE);
    const { output } = await plan();
    assert.match(output, /store the renewed admin kubeconfig/);
    assert.match(output, /set the timer that renews its certificates/);
    await site.run("apply", "-d", "lab", "-i", site.inputsFile, "--yes");
    const { healthy, warnings } = await status();
    assert.deepEqual([healthy, warnings.filter((text) => /secret|timer|failed|wait/.test(text))], [true, []]);
  });

  it("leave nothing to do, as seen from another home", async () => {
    const elsewhere = new Site({ masters: MASTERS }, site.inputs);
    await elsewhere.run("plan", "-d", "lab", "-i", elsewhere.inputsFile).finally(() => elsewhere.dispose());
  });
});
