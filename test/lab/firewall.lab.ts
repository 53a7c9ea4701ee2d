/** The pod networks' rules in the real firewalld and ufw. A network namespace behind the bridge stands in for a pod. */
import assert from "node:assert/strict";
import { before, describe, it } from "mocha";
import { openFirewall, printBlocked, restoreFirewall } from "../../plugin/host/system/firewall.js";
import { specWith } from "../host/fixture.js";
import { addressOf, eventually, on, tryOn, useHosts } from "./harness/index.js";
import { installDebs } from "./publisher.js";

const [NODE, PEER] = [38, 39];
const POD = "10.32.0.2";
const [routed, weave] = [specWith({ role: "worker", network: "routed" }), specWith({ role: "worker" })];

const startPod = `ip link add cni0 up type bridge; ip address add 10.32.0.1/24 dev cni0; sysctl -qw net.ipv4.ip_forward=1
  ip netns add pod; ip link add outer up master cni0 type veth peer name inner netns pod
  ip -n pod address add ${POD}/24 dev inner; ip -n pod link set inner up; ip -n pod route add default via 10.32.0.1
  systemd-run -p NetworkNamespacePath=/run/netns/pod busybox httpd -f -p 80`;

describe("a machine's firewall", () => {
  useHosts([NODE, PEER]);
  const podAnswers = async (): Promise<boolean> =>
    (await tryOn(PEER, `timeout 5 bash -c ': </dev/tcp/${POD}/80'`)).status === 0;
  const zones = (): Promise<string> => on(NODE, "firewall-cmd --list-all; firewall-cmd --permanent --list-all");

  before(async () => {
    await on(NODE, startPod);
    await on(PEER, `ip route add 10.32.0.0/24 via ${addressOf(NODE)}`);
    await eventually(podAnswers);
    await installDebs(NODE, "firewalld nftables");
    await on(NODE, "systemctl start firewalld; firewall-cmd -q --remove-forward");
  });

  it("lets another node reach a routed pod through firewalld, also after a reload, until it is restored", async () => {
    const before = await zones();
    assert.equal(await podAnswers(), false);
    await on(NODE, openFirewall(routed).text);
    assert.equal(await podAnswers(), true);
    await on(NODE, "firewall-cmd -q --reload");
    assert.equal(await podAnswers(), true);
    await on(NODE, restoreFirewall.text);
    assert.equal(await podAnswers(), false);
    assert.equal(await zones(), before);
  });

  it("leaves the bridge in a zone that its owner has chosen", async () => {
    await on(NODE, "for scope in '' --permanent; do firewall-cmd -q $scope --zone=trusted --add-interface=cni0; done");
    assert.doesNotMatch(await on(NODE, printBlocked(routed).text), /bridge/);
  });

  it("passes ESP for Weave in ufw, and then finds nothing blocked", async () => {
    await on(
      PEER,
      "sed -i 's/^IPT_SYSCTL/#&/; s/^IPV6=.*/IPV6=no/' /etc/default/ufw; ufw logging off; ufw --force enable",
    );
    await on(PEER, openFirewall(weave).text);
    assert.match(await on(PEER, "iptables -S ufw-user-input"), /-p esp -j ACCEPT/);
    assert.equal(await on(PEER, printBlocked(weave).text), "");
  });
});
