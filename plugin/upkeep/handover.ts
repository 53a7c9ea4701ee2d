/** Keeps the API available while a master's own API server is replaced, by passing its clients on to another master. */
import ipaddr from "ipaddr.js";
import semver from "semver";
import type { ClusterNode } from "../cluster/cluster.js";
import { type Member, membersOf } from "../cluster/record.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { listNodesOf, nodeOf } from "../kubernetes/nodes.js";
import { familyOf } from "../settings/families.js";
import { API_PORT, formatEndpoint } from "../settings/ranges.js";
import { lastLines } from "../ssh/redact.js";
import { type Script, sh } from "../ssh/shell.js";
import { otherMasters } from "../update/downtime.js";
import { iptablesFor, startHelper, stopHelper } from "./helper-unit.js";
import { apiSockets, awaitEndOfServer, printApiServer } from "./prompt-restarts.js";

const UNIT = "kubewright-handover";
const CHAIN = "KUBEWRIGHT-HANDOVER";

/**
 * The addresses whose connections are passed on: the nodes, and whoever `ss` shows to be a client now. Forwarding
 * goes past the machine's own firewall, so it must let in nobody new.
 */
export function clientsOf(own: string, members: Pick<Member, "nodeAddress">[], sockets: string): string[] {
  const connected = [...sockets.matchAll(/\[?([0-9a-f.:]+)\]?:\d+\s*$/gm)].map(([, address]) => address!);
  const addresses = [...members.map(({ nodeAddress }) => nodeAddress), ...connected]
    .filter((address) => ipaddr.isValid(address))
    .map((address) => ipaddr.process(address))
    .filter((address) => address.range() !== "loopback")
    .map(String);
  return [...new Set(addresses)].filter((address) => address !== own && familyOf(address) === familyOf(own));
}

/** Passes these clients' new connections to the peer, for as long as that takes connections. */
function startForwarding(peer: string, clients: string[]): Script {
  const iptables = iptablesFor(peer);
  const passedOn = sh`-p tcp -m conntrack --ctstate DNAT --ctorigdstport ${API_PORT} --ctreplsrc ${peer}`;
  const rules = (verb: "-I" | "-D"): Script =>
    sh`${iptables} ${verb} FORWARD ${passedOn} -j ACCEPT
${iptables} -t nat ${verb} POSTROUTING ${passedOn} -j MASQUERADE
${iptables} -t nat ${verb} PREROUTING -p tcp --dport ${API_PORT} -m addrtype --dst-type LOCAL -j ${CHAIN}`;
  const remove = sh`${iptables} -t nat -F ${CHAIN}; ${rules("-D")}; ${iptables} -t nat -X ${CHAIN}`;
  const watchPeer = sh`answers() { timeout 3 bash -c ': <"/dev/tcp/$0/$1"' ${peer} ${API_PORT}; }
while answers || answers; do sleep 3; done`;
  const destination = formatEndpoint({ host: peer, port: API_PORT });
  return sh`${startHelper(UNIT, watchPeer, remove)}
${iptables} -t nat -N ${CHAIN}
${rules("-I")}
${iptables} -t nat -A ${CHAIN} -p tcp -s ${clients.join()} -j DNAT --to-destination ${destination}`;
}

/** The peer with the newest kubelet has had its turn, if any has, so that its new clients need not move again. */
async function choosePeer(node: ClusterNode): Promise<Member | undefined> {
  const peers = otherMasters(node).map(({ member }) => member);
  const nodes = peers.length > 0 ? await listNodesOf(node.cluster, peers) : [];
  const versionOf = (peer: Member): string => nodeOf(nodes, peer)?.status.nodeInfo.kubeletVersion ?? "0.0.0";
  return peers.sort((a, b) => semver.compare(versionOf(a), versionOf(b), true)).at(-1);
}

/**
 * kubeadm replaces etcd first, and requests on open connections would hang meanwhile. An API server that ends asks its
 * clients to connect anew, which takes them to the peer. The kubelet then starts it again.
 */
async function sendClientsAway(node: ClusterNode): Promise<void> {
  const script = sh`server=$(${printApiServer})
    [ -n "$server" ] || exit 0
    kill "$server"
    ${awaitEndOfServer}
    echo ended`;
  if (await node.host.run("end the API server's connections", script, { timeoutSeconds: 300 }))
    await awaitControlPlane(node, { steady: 2 });
}

/** Runs `work`, which may restart this master's control plane. The other masters must be well. */
export async function withApiHandedOver(node: ClusterNode, work: () => Promise<void>): Promise<void> {
  const { cluster, member, host } = node;
  const peer = member.role === "master" && (await choosePeer(node));
  if (!peer) return work();
  const { stdout: sockets } = await host.attempt("list the API's clients", sh`ss -Htan ${apiSockets}`);
  const clients = clientsOf(member.nodeAddress, membersOf(cluster.record), sockets);
  try {
    const { code, stderr } = await host.attempt(
      "hand the API's clients over",
      startForwarding(peer.nodeAddress, clients),
    );
    if (code === 0) await sendClientsAway(node);
    else host.logger.warn(`Requests to its API server may fail during the restart: ${lastLines(stderr, 1)}`);
    await work();
  } finally {
    await stopHelper(node, UNIT);
  }
}
