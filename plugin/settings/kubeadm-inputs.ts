/** The fields of `kubeadm_config` that stand for an input. Their values become the input's, so that every step follows. */
import { isDeepStrictEqual } from "node:util";
import { edited, type KubeadmDocument, mergeByKind, valueAt } from "./kubeadm-documents.js";
import type { Inputs, Settings } from "./cluster.js";
import { isDualStack } from "./families.js";
import { canonicalRanges, formatEndpoint, parseEndpoint } from "./ranges.js";

/** The inputs that are text, with their field in a ClusterConfiguration. */
const TEXT_INPUTS = [
  { input: "pod_cidr", field: "networking.podSubnet" },
  { input: "service_cidr", field: "networking.serviceSubnet" },
  { input: "dns_domain", field: "networking.dnsDomain" },
  { input: "control_plane_endpoint", field: "controlPlaneEndpoint" },
  { input: "cluster_name", field: "clusterName" },
  { input: "image_repository", field: "imageRepository" },
] as const;

/** Something in `kubeadm_config` that the rest of kubewright would not follow. */
export interface ConfigFault {
  /** The default is `kubeadm_config`. */
  input?: string;
  message: string;
  /** Earlier releases built working clusters with it. These keep it, since it cannot be taken out of a running one. */
  runs?: boolean;
}

export interface Followed {
  /** The inputs whose values come from `kubeadm_config`. */
  inputs: (keyof Inputs)[];
  /** They do not stop the settings from being read, so that a cluster which has them can still be operated. */
  faults: ConfigFault[];
  /** Where `kubeadm_config` gives two ranges: how releases without dual stack read the settings. */
  singleStack?: Pick<Inputs, "pod_cidr" | "service_cidr"> & { followed: Followed };
}

/** A value that `kubeadm_config` gives to an input. */
interface Override {
  input: keyof Inputs;
  field: string;
  value: unknown;
  /** The user has also given the input another value. */
  conflicts: boolean;
}

export const isBlank = (value: unknown): boolean => value === undefined || value === null || value === "";

export const documentOf = (documents: KubeadmDocument[], kind: string): KubeadmDocument =>
  mergeByKind({ kind }, documents);

/** Whether the documents turn one of kubeadm's two add-ons off. */
export function turnsOff(documents: KubeadmDocument[], addon: "coredns" | "kube-proxy"): boolean {
  const { skipPhases } = documentOf(documents, "InitConfiguration");
  const field = addon === "coredns" ? "dns.disabled" : "proxy.disabled";
  return (
    valueAt(documentOf(documents, "ClusterConfiguration"), field) === true ||
    (Array.isArray(skipPhases) && skipPhases.some((phase) => phase === "addon" || phase === `addon/${addon}`))
  );
}

/** The same endpoint may be written with or without its port. */
export function sameEndpoint(a: unknown, b: string): boolean {
  const [first, second] = [a, b].map((text) => parseEndpoint(String(text).toLowerCase()));
  return Boolean(first && second && formatEndpoint(first) === formatEndpoint(second));
}

function overridesOf(given: Inputs, defaults: Inputs): Override[] {
  const document = documentOf(given.kubeadm_config, "ClusterConfiguration");
  const overrides = TEXT_INPUTS.flatMap(({ input, field }): Override[] => {
    const [value, own] = [valueAt(document, field), given[input]];
    if (isBlank(value)) return [];
    if (input === "control_plane_endpoint") {
      if (sameEndpoint(value, given.virtual_ip.includes(":") ? `[${given.virtual_ip}]` : given.virtual_ip)) return [];
      if (sameEndpoint(value, own)) return [{ input, field, value: own, conflicts: false }];
    }
    const isSame = own === (typeof value === "string" ? canonicalRanges(value) : value);
    return [{ input, field, value, conflicts: own !== defaults[input] && !isSame }];
  });
  const endpoints = valueAt(document, "etcd.external.endpoints");
  if (!isBlank(endpoints)) {
    const own = given.external_etcd.endpoints;
    const conflicts = own.length > 0 && !isDeepStrictEqual(own, endpoints);
    const value = { ...given.external_etcd, endpoints };
    overrides.push({ input: "external_etcd", field: "etcd.external.endpoints", value, conflicts });
  }
  if (turnsOff(given.kubeadm_config, "kube-proxy"))
    overrides.push({ input: "kube_proxy", field: "turning kube-proxy off", value: false, conflicts: false });
  return overrides;
}

/** Validates the inputs with one of them changed, and returns them or what is wrong. */
type Revise = (inputs: Inputs, input: keyof Inputs, value: unknown) => Inputs | string;

const givesTwoRanges = ({ field, value }: Override): boolean => field.endsWith("Subnet") && isDualStack(String(value));

export function followKubeadmConfig(given: Inputs, defaults: Inputs, revise: Revise): Inputs & { followed: Followed } {
  const overrides = overridesOf(given, defaults);
  const settings = follow(given, overrides, revise);
  const dual = overrides.filter(givesTwoRanges).map(({ input }) => input);
  if (dual.length === 0) return settings;
  const { pod_cidr, service_cidr, followed } = follow(given, overrides, (inputs, input, value) =>
    dual.includes(input) ? "kubewright manages dual stack only where it has set it up" : revise(inputs, input, value),
  );
  return { ...settings, followed: { ...settings.followed, singleStack: { pod_cidr, service_cidr, followed } } };
}

function follow(given: Inputs, overrides: Override[], revise: Revise): Inputs & { followed: Followed } {
  const followed: Followed = { inputs: [], faults: [] };
  let inputs = given;
  for (const { input, field, value, conflicts } of overrides) {
    const revised = revise(inputs, input, value);
    if (typeof revised === "string") {
      followed.faults.push({ message: `${field} stands for the input ${input}, but ${revised}.`, runs: true });
      continue;
    }
    if (conflicts) {
      const [theirs, own] = [value, given[input]].map((each) => JSON.stringify(valueAt(each, "endpoints") ?? each));
      followed.faults.push({ message: `${field} is ${theirs}, but ${input} is ${own}. Give it in one place only.` });
    }
    inputs = revised;
    followed.inputs.push(input);
  }
  return { ...inputs, followed };
}

/** What the inputs put into the documents. A key that is left empty, such as `networking:`, must not remove it. */
const FED_BY_INPUTS = [
  ...TEXT_INPUTS.map(({ field }) => field),
  ...["apiServer", "controllerManager", "scheduler"].flatMap((name) => [
    name,
    `${name}.extraArgs`,
    `${name}.extraVolumes`,
  ]),
  ...["networking", "apiServer.certSANs", "etcd", "etcd.external", "etcd.external.endpoints", "dns", "proxy"],
  ...["localAPIEndpoint", "localAPIEndpoint.advertiseAddress", "localAPIEndpoint.bindPort", "discovery"],
  ...["nodeRegistration", "nodeRegistration.name", "nodeRegistration.criSocket", "nodeRegistration.taints"],
  ...["nodeRegistration.ignorePreflightErrors", "apiVersion", "clusterDNS", "cgroupDriver", "failCgroupV1"],
];

/** On a running cluster these are fixed, and the version moves with upgrades, so the settings in force supply them. */
const FIXED_AT_INSTALL = TEXT_INPUTS.filter(({ input }) => input !== "cluster_name" && input !== "image_repository");

/** The user's documents, to be laid over ours. */
export function overlaysOf({ kubeadm_config, followed }: Settings): KubeadmDocument[] {
  const supplied = [
    ...FIXED_AT_INSTALL.filter(({ input }) => followed.inputs.includes(input)).map(({ field }) => field),
    "kubernetesVersion",
  ];
  return kubeadm_config.map((document) => {
    const filled = FED_BY_INPUTS.reduce(
      (rest, field) => edited(rest, field, (value) => (isBlank(value) ? undefined : value)),
      document,
    );
    return supplied.reduce((rest, field) => edited(rest, field, () => undefined), filled);
  });
}

/** Those of the settings that are fixed at install and that `kubeadm_config` gives. */
export function fixedByKubeadmConfig(settings: Settings): Partial<Settings> {
  const given = FIXED_AT_INSTALL.filter(({ input }) => settings.followed.inputs.includes(input));
  return Object.fromEntries(given.map(({ input }) => [input, settings[input]]));
}
