/**
 * Keeps the API available while a master's own API server is replaced. Both helpers are transient systemd units, so
 * nothing of them outlasts a reboot, or an hour if the engine is killed.
 */
import ipaddr from "ipaddr.js";
import semver from "semver";
import type { ClusterNode } from "../cluster/cluster.js";
import { type Member, membersOf } from "../cluster/record.js";
import { unlessFails } from "../errors.js";
import { listNodesOf, nodeOf } from "../kubernetes/nodes.js";
import { familyOf } from "../settings/families.js";
import { API_PORT, formatEndpoint } from "../settings/ranges.js";
import { lastLines } from "../ssh/redact.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { otherMasters } from "../update/downtime.js";

const FORWARDER = "kubewright-handover";
const CLOSER = "kubewright-api-closer";
const CHAIN = "KUBEWRIGHT-HANDOVER";
const LIFETIME_SECONDS = 3600;
/** How long an API server that has closed its port may go on with its requests. */
const DRAIN_SECONDS = 5;

const ownPort = sh`sport = ${`:${API_PORT}`}`;
const stopUnits = sh`systemctl stop ${[FORWARDER, CLOSER]} 2>/dev/null || :`;

function startUnit(unit: string, work: Script, atEnd = sh`:`): Script {
  const [workFile, endFile] = [`/run/${unit}.sh`, `/run/${unit}-end.sh`];
  return sh`printf '%s\n' ${work.text} >${workFile}
printf '%s\n' ${lines([atEnd, sh`rm -f ${workFile} ${endFile}`]).text} >${endFile}
systemd-run --quiet --collect --unit ${unit} --setenv "PATH=$PATH" -p ${`RuntimeMaxSec=${LIFETIME_SECONDS}`} \
  -p ${`ExecStopPost=/bin/sh ${endFile}`} /bin/sh ${workFile}`;
}

/**
 * An API server that is told to end closes its port, and then waits for its clients' watches, which never end. Its
 * successor cannot start until the kubelet kills it after 30 s. A second signal ends it at once.
 */
const endClosedServer: Script = sh`server= closed=0
while sleep 1; do
  grep -qsx kube-apiserver "/proc/$server/comm" || server=
  if [ -n "$(ss -Hltn ${ownPort})" ]; then
    closed=0
    [ -n "$server" ] || server=$(ss -Hltnp ${ownPort} | sed -nE 's/.*"kube-apiserver",pid=([0-9]+).*/\1/p' | head -n 1)
  elif [ -n "$server" ] && [ $((closed += 1)) -gt ${DRAIN_SECONDS} ]; then
    kill "$server"
  fi
done`;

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
  const iptables = familyOf(peer) === "IPv6" ? "ip6tables" : "iptables";
  const passedOn = sh`-p tcp -m conntrack --ctstate DNAT --ctorigdstport ${API_PORT} --ctreplsrc ${peer}`;
  const rules = (verb: "-I" | "-D"): Script =>
    sh`${iptables} -w ${verb} FORWARD ${passedOn} -j ACCEPT
${iptables} -w -t nat ${verb} POSTROUTING ${passedOn} -j MASQUERADE
${iptables} -w -t nat ${verb} PREROUTING -p tcp --dport ${API_PORT} -m addrtype --dst-type LOCAL -j ${CHAIN}`;
  const remove = sh`${iptables} -w -t nat -F ${CHAIN}; ${rules("-D")}; ${iptables} -w -t nat -X ${CHAIN}`;
  const watchPeer = sh`answers() { timeout 3 bash -c ': <"/dev/tcp/$0/$1"' ${peer} ${API_PORT}; }
while answers || answers; do sleep 3; done`;
  const destination = formatEndpoint({ host: peer, port: API_PORT });
  return sh`${startUnit(FORWARDER, watchPeer, remove)}
${iptables} -w -t nat -N ${CHAIN}
${rules("-I")}
${iptables} -w -t nat -A ${CHAIN} -p tcp -s ${clients.join()} -j DNAT --to-destination ${destination}`;
}

/** The peer with the newest kubelet has had its turn, if any has, so that its new clients need not move again. */
async function choosePeer(node: ClusterNode): Promise<Member | undefined> {
  const peers = otherMasters(node).map(({ member }) => member);
  const nodes = peers.length > 0 ? await listNodesOf(node.cluster, peers) : [];
  const versionOf = (peer: Member): string => nodeOf(nodes, peer)?.status.nodeInfo.kubeletVersion ?? "0.0.0";
  return peers.sort((a, b) => semver.compare(versionOf(a), versionOf(b), true)).at(-1);
}

/** Runs `work`, which may restart this master's API server. The other masters must be well. A worker needs none of it. */
export async function withApiHandedOver(node: ClusterNode, work: () => Promise<void>): Promise<void> {
  const { cluster, member, host } = node;
  if (member.role !== "master") return work();
  const peer = await choosePeer(node);
  try {
    const sockets = peer ? (await host.attempt("list the API's clients", sh`ss -Htan ${ownPort}`)).stdout : "";
    const clients = clientsOf(member.nodeAddress, membersOf(cluster.record), sockets);
    const script = lines([
      stopUnits,
      startUnit(CLOSER, endClosedServer),
      peer && startForwarding(peer.nodeAddress, clients),
    ]);
    const { code, stderr } = await host.attempt("hand the API's clients over", script);
    if (code !== 0) host.logger.warn(`Requests to its API server may fail during the restart: ${lastLines(stderr, 1)}`);
    await work();
  } finally {
    if (!host.signal.aborted) await unlessFails(host.attempt("take the API's clients back", stopUnits));
  }
}
