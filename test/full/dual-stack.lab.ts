/** Dual stack on the routed network, from the install to the clean-up. */
import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import {
  addressOf,
  BUSYBOX_IMAGE,
  eventually,
  ipv6AddressOf,
  kubectl,
  kubectlApply,
  lab,
  nameOf,
  on,
  Site,
  useHosts,
} from "../lab/harness/index.js";

const [MASTER, WORKER] = [125, 126];
const GIVEN_ADDRESS = "fd77::beef";

/** Makes the master a router for the worker alone. */
const advertiseRouter = `sysctl -qw net.ipv6.conf.eth0.forwarding=1
python3 -c '
import socket, struct
s = socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6)
s.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS, 255)
target = ("fe80::77:ff:fe00:${WORKER.toString(16)}", 0, 0, socket.if_nametoindex("eth0"))
s.sendto(struct.pack("!BBHBBHII", 134, 0, 0, 64, 0, 9000, 0, 0), target)'`;

const pod = (name: string, host: number, script: string) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name, labels: { pod: name } },
  spec: {
    nodeName: nameOf(host),
    terminationGracePeriodSeconds: 1,
    containers: [{ name, image: BUSYBOX_IMAGE, command: ["sh", "-c", script] }],
  },
});

const field = (object: string, path: string) => kubectl(MASTER, "get", object, "-o", `jsonpath={${path}}`);
const fetchFromClient = (host: string) =>
  kubectl(MASTER, "exec", "client", "--", "timeout", "4", "wget", "-qO-", `http://${host}:8080`);

async function startPods(): Promise<void> {
  const spec = { ipFamilies: ["IPv6"], selector: { pod: "server" }, ports: [{ port: 8080 }] };
  const items = [
    pod("server", WORKER, "echo hello >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"),
    pod("client", MASTER, "exec sleep 3600"),
    { apiVersion: "v1", kind: "Service", metadata: { name: "six" }, spec },
  ];
  await eventually(() => kubectlApply(MASTER, { apiVersion: "v1", kind: "List", items }), 60);
  await kubectl(MASTER, "wait", "pods", "--all", "--for=condition=Ready", "--timeout=90s");
}

async function checkIpv6Traffic(): Promise<void> {
  const addresses = (await field("pod/server", ".status.podIPs[*].ip")).split(" ");
  assert.equal(addresses.length, 2);
  const podAddress = addresses.find((address) => address.startsWith("fd00:32:"));
  const serviceAddress = await field("service/six", ".spec.clusterIP");
  assert.match(serviceAddress, /^fd00:152:183:/);
  for (const host of [`[${podAddress}]`, `[${serviceAddress}]`, "six.default.svc.cluster.local"])
    assert.equal(await eventually(() => fetchFromClient(host), 30), "hello");
  assert.equal(await on(MASTER, `curl --noproxy '*' -gs -m 5 'http://[${serviceAddress}]:8080'`), "hello");
}

describe("dual stack with IPv4 first", () => {
  useHosts([MASTER, WORKER]);
  const site = new Site({ masters: [MASTER], workers: [WORKER] }, { pod_cidr: ["10.244.0.0/16", "fd00:32::/56"] });
  const elsewhere = new Site({ masters: [MASTER], workers: [WORKER] }, site.inputs);
  after(() => Promise.all([site.dispose(), elsewhere.dispose()]));

  before("install on a worker with a firewall and an advertised default route", async () => {
    await on(WORKER, "ufw allow 22/tcp && ufw --force enable");
    await eventually(async () => {
      await on(MASTER, advertiseRouter);
      return (await on(WORKER, "ip -6 route show default")).includes("proto ra");
    }, 20);
    await site.install();
  });

  it("gives each Node both addresses and both ranges", async () => {
    for (const host of [MASTER, WORKER]) {
      const addresses = await field(`node/${nameOf(host)}`, '.status.addresses[?(@.type=="InternalIP")].address');
      assert.equal(addresses, `${addressOf(host)} ${ipv6AddressOf(host)}`);
      assert.match(await field(`node/${nameOf(host)}`, ".spec.podCIDRs[*]"), /^10\.244\.\d+\.0\/24 fd00:32:\S+\/64$/);
    }
  });

  it("keeps the default route that a router has advertised", async () => {
    assert.equal(await on(WORKER, "sysctl -n net.ipv6.conf.all.forwarding"), "1");
    assert.match(await on(WORKER, "ip -6 route show default"), /proto ra/);
  });

  it("lets pods on two nodes talk over IPv6, and through an IPv6 Service", async () => {
    await startPods();
    await checkIpv6Traffic();
  });

  it("has no drift, also as seen from another home", async () => {
    await site.run("plan", "-d", "lab", "-i", site.inputsFile);
    await elsewhere.run("plan", "-d", "lab", "-i", elsewhere.inputsFile);
  });

  it("is proved by verify, which fails where only IPv6 is broken", async () => {
    assert.match((await site.run("verify")).output, /Over IPv6 it reached a Service and a pod on node/);
    await on(WORKER, "ip6tables -I FORWARD -j DROP");
    const { output } = await site.fail("verify").finally(() => on(WORKER, "ip6tables -D FORWARD -j DROP"));
    assert.match(output, /cannot reach pods on other nodes over IPv6/);
    assert.doesNotMatch(await kubectl(MASTER, "-n", "kube-system", "get", "services"), /kubewright-verify/);
  });

  it("comes back after a reboot", async () => {
    await lab("reboot", WORKER);
    assert.equal(await on(WORKER, "sysctl -n net.ipv6.conf.eth0.accept_ra"), "2");
    await eventually(checkIpv6Traffic, 120);
  });

  it("leaves no route, rule or setting behind", async () => {
    await site.run("uninstall", "lab", "--yes");
    for (const host of [MASTER, WORKER]) {
      const left = await on(host, "ip -6 route; ip6tables-save; ufw show added; ls /etc/sysctl.d");
      assert.doesNotMatch(left, /fd00:|kubewright|KUBE/);
    }
  });
});

describe("dual stack with IPv6 first, from a kubeadm file", () => {
  useHosts([MASTER, WORKER]);
  const site = new Site({ masters: [MASTER], workers: [WORKER] });
  after(() => site.dispose());

  it("runs the cluster on IPv6, at the addresses that are given", async () => {
    await on(WORKER, `ip address add ${GIVEN_ADDRESS}/64 dev eth0 nodad`);
    const networking = { podSubnet: "fd00:32::/112,10.244.0.0/16" };
    site.setInputs({
      pod_cidr: undefined,
      worker_hosts: [{ address: addressOf(WORKER), node_address: GIVEN_ADDRESS, second_address: addressOf(WORKER) }],
      kubeadm_config: [...(site.inputs.kubeadm_config as object[]), { kind: "ClusterConfiguration", networking }],
    });
    await site.install();
    const addresses = await field(`node/${nameOf(WORKER)}`, '.status.addresses[?(@.type=="InternalIP")].address');
    assert.equal(addresses, `${GIVEN_ADDRESS} ${addressOf(WORKER)}`);
    assert.equal(await field("service/kubernetes", ".spec.clusterIP"), "fd00:152:183::1");
    assert.match((await site.run("verify")).output, /Over IPv4 it reached a Service and a pod on node/);
    await site.run("plan", "-d", "lab", "-i", site.inputsFile);
  });
});
