/** Has the API server refuse, or warn of, a NetworkPolicy that the pod network would not enforce as it is written. */
import type { Cluster } from "../cluster/cluster.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { containersOf, type KubeObject } from "../kubernetes/objects.js";
import type { Settings } from "../settings/cluster.js";
import { sh } from "../ssh/shell.js";
import { ignoresPolicies, type Network } from "./network.js";
import { flannelConfigOf } from "./pod-range.js";

const apiVersion = "admissionregistration.k8s.io/v1";
const REFUSALS = "kubewright-weave-network-policies";

function admissionPolicy(name: string, action: "Deny" | "Warn", spec: object): KubeObject[] {
  const rule = {
    apiGroups: ["networking.k8s.io"],
    apiVersions: ["*"],
    operations: ["CREATE", "UPDATE"],
    resources: ["networkpolicies"],
  };
  // A policy that is being deleted must be able to lose its finalizers.
  const matchConditions = [{ name: "stays", expression: "!has(object.metadata.deletionTimestamp)" }];
  return [
    {
      apiVersion,
      kind: "ValidatingAdmissionPolicy",
      metadata: { name },
      spec: { failurePolicy: "Fail", matchConstraints: { resourceRules: [rule] }, matchConditions, ...spec },
    },
    {
      apiVersion,
      kind: "ValidatingAdmissionPolicyBinding",
      metadata: { name },
      spec: { policyName: name, validationActions: [action] },
    },
  ];
}

/** Whoever applies a NetworkPolicy is shown this message. */
function policyWarning(message: string): KubeObject[] {
  return admissionPolicy("kubewright-network-policies", "Warn", { validations: [{ expression: "false", message }] });
}

/** The lists of peers in a policy, one for each of its rules. */
const peersOf = (policy: string): string =>
  `${policy}.spec.?ingress.orValue([]).map(r, r.?from.orValue([])) + ${policy}.spec.?egress.orValue([]).map(r, r.?to.orValue([]))`;

const VARIABLES = {
  ports:
    "object.spec.?ingress.orValue([]).map(r, r.?ports.orValue([])) + object.spec.?egress.orValue([]).map(r, r.?ports.orValue([]))",
  peers: peersOf("object"),
  formerPeers: `oldObject == null ? [] : ${peersOf("oldObject")}`,
};

const everyPort = (test: string): string => `variables.ports.all(ports, ports.all(p, ${test}))`;
const everyPeer = (test: string): string => `variables.peers.all(peers, peers.all(p, ${test}))`;
const selects = (selector: string): string =>
  `size(${selector}.?matchLabels.orValue({})) + size(${selector}.?matchExpressions.orValue([])) > 0`;
const NAME = "'kubernetes.io/metadata.name'";
const RECREATE = "Use kubectl replace --force, or give the policy a new name";

/** Each of these is a fault of weave-npc 2.9.0. */
const WEAVE_LIMITS = [
  {
    expression: everyPort("!has(p.port) || type(p.port) == int"),
    message: "Weave would ignore this whole policy, because it names a port. Give the port's number",
  },
  {
    expression: everyPort("!has(p.endPort) || p.endPort == p.port"),
    message: "Weave would ignore endPort. List each port, or give only the protocol",
  },
  {
    expression: everyPeer("!has(p.ipBlock) || !p.ipBlock.cidr.contains(':')"),
    message: "Weave would stop at the IPv6 ipBlock, and leave out other rules. Remove it, as pods have no IPv6 address",
  },
  {
    expression: ["Ingress", "Egress"]
      .map(
        (type) => `('${type}' in object.spec.policyTypes || size(object.spec.?${type.toLowerCase()}.orValue([])) == 0)`,
      )
      .join(" && "),
    message:
      "Weave would admit the traffic of rules whose direction is not in policyTypes. Remove them, or add the direction",
  },
  // It gives such a peer the address set of any other whose two selectors read the same when they are joined.
  {
    expression: everyPeer(`!has(p.namespaceSelector) || !has(p.podSelector) || ${selects("p.podSelector")}`),
    message:
      "Weave would confuse a namespaceSelector that has an empty podSelector beside it with other peers. Leave the podSelector out, which means the same",
  },
  {
    expression: everyPeer(
      `!has(p.namespaceSelector) || !has(p.podSelector) || (${selects("p.namespaceSelector")} && ` +
        `p.namespaceSelector.?matchLabels.orValue({}).all(key, key == ${NAME}) && ` +
        `p.namespaceSelector.?matchExpressions.orValue([]).all(e, e.key == ${NAME}))`,
    ),
    message:
      "Beside a podSelector, Weave would not follow the labels of namespaces. Select them by kubernetes.io/metadata.name alone; the operator Exists selects all",
  },
  {
    expression:
      "oldObject == null || ['Ingress', 'Egress'].all(t, (t in object.spec.policyTypes) == (t in oldObject.spec.policyTypes))",
    message: `Weave would not notice that policyTypes has changed. ${RECREATE}`,
  },
  {
    expression:
      "oldObject == null || object.spec.?podSelector.orValue({}) == oldObject.spec.?podSelector.orValue({}) || " +
      "(variables.peers + variables.formerPeers).all(peers, peers.all(p, !has(p.podSelector) || has(p.namespaceSelector)))",
    message: `Weave may not notice a new podSelector in a policy that has peers in its own namespace. ${RECREATE}`,
  },
];

const weaveRefusals: KubeObject[] = admissionPolicy(REFUSALS, "Deny", {
  variables: Object.entries(VARIABLES).map(([name, expression]) => ({ name, expression })),
  validations: WEAVE_LIMITS,
});

const POLICY_CONTROLLERS = /network-?polic|calico|cilium|kube-router|antrea/;

function unenforced(network: string): KubeObject[] {
  return policyWarning(`${network} enforces no NetworkPolicy, so this one has no effect without a policy controller`);
}

/** For the network that has these objects. One that is not known here is trusted to enforce policies. */
export function admissionObjects(network: Network, objects: KubeObject[], settings: Settings): KubeObject[] {
  if (network.ignoresPolicies === true) return unenforced(`the ${network.name} network`);
  if (ignoresPolicies(network, settings)) {
    return policyWarning(`this policy has no effect, as the input ${network.name} turns NetworkPolicy off`);
  }
  const runs = (image: RegExp): boolean => objects.flatMap(containersOf).some((each) => image.test(each.image ?? ""));
  if (runs(/weave-npc/)) {
    if (JSON.stringify(objects).includes("--allow-mcast=false")) return weaveRefusals;
    return [...weaveRefusals, ...policyWarning("this policy does not hold for multicast, which Weave is set to allow")];
  }
  if (runs(POLICY_CONTROLLERS)) return [];
  if (runs(/weave-kube/)) return unenforced("without its policy controller, Weave");
  return objects.some(flannelConfigOf) ? unenforced("Flannel") : [];
}

/** Admission does not see the policies that were there before it. A dry-run update has it check each of them. */
export async function warnOfEarlierPolicies(cluster: Cluster, networkObjects: KubeObject[]): Promise<void> {
  if (!networkObjects.some(({ metadata }) => metadata.name === REFUSALS)) return;
  const script = sh`namespaces=$(kubectl get networkpolicies -A -o 'jsonpath={.items[*].metadata.namespace}')
  for namespace in $(printf '%s\n' $namespaces | sort -u); do
    kubectl -n "$namespace" get networkpolicies -o json |
      kubectl replace --dry-run=server --validate=false -f - 2>&1 >/dev/null | sed "s/^/$namespace /"
  done`;
  const output = await onMaster(cluster, "check the network policies", script);
  for (const [, namespace, name, why] of output.matchAll(
    /^(\S+) .*networkpolicies\S* "([^"]+)".*denied request: (.*)/gm,
  )) {
    cluster.ctx.logger.warn(`The NetworkPolicy ${namespace}/${name} does not hold. ${why}.`);
  }
}
