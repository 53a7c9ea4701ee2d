/** The specs of NetworkPolicies that Weave enforces, and of those that it would not, each with its refusal. */
const web = { matchLabels: { app: "web" } };
const byName = { matchLabels: { "kubernetes.io/metadata.name": "kube-system" } };
const anyName = { matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "Exists" }] };
const from = (...peers: object[]): object => ({ ingress: [{ from: peers }] });

export const networkPolicy = (spec: object, name = "trial"): object => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name, namespace: "default" },
  spec: { podSelector: {}, ...spec },
});

export const ENFORCED: object[] = [
  {},
  { policyTypes: ["Ingress", "Egress"], ingress: [{}], egress: [] },
  { ingress: [{ ports: [{ port: 80 }, { protocol: "UDP" }, { port: 81, endPort: 81 }] }] },
  from({ podSelector: {} }, { namespaceSelector: web }, { namespaceSelector: {} }),
  from({ namespaceSelector: byName, podSelector: web }, { namespaceSelector: anyName, podSelector: web }),
  { egress: [{ to: [{ ipBlock: { cidr: "10.0.0.0/8", except: ["10.1.0.0/16"] } }] }] },
];

export const REFUSED: [object, RegExp][] = [
  [{ ingress: [{ ports: [{ port: 80 }, { port: "http" }] }] }, /names a port/],
  [{ egress: [{}, { ports: [{ port: "dns", protocol: "UDP" }] }] }, /names a port/],
  [{ ingress: [{ ports: [{ port: 80, endPort: 90 }] }] }, /ignore endPort/],
  [{ egress: [{ to: [{ ipBlock: { cidr: "::/0" } }] }] }, /IPv6/],
  [{ policyTypes: ["Egress"], ingress: [{}] }, /not in policyTypes/],
  [{ policyTypes: ["Ingress"], egress: [{}] }, /not in policyTypes/],
  [from({ namespaceSelector: byName, podSelector: {} }), /Leave the podSelector out/],
  [from({ namespaceSelector: {}, podSelector: web }), /metadata.name alone/],
  [from({ namespaceSelector: web, podSelector: web }), /metadata.name alone/],
];

/** Changes to a stored policy with the spec `STORED`. */
export const STORED = { podSelector: web, ...from({ podSelector: {} }) };
export const REFUSED_CHANGES: [object, RegExp][] = [
  [{ ...STORED, policyTypes: ["Ingress", "Egress"] }, /policyTypes has changed/],
  [{ ...STORED, podSelector: {} }, /new podSelector/],
];
