/** Gives the values in `kubeadm_config` the types that kubeadm demands: it takes neither "200" for 200 nor the reverse. */

/** The numeric fields of the kubeadm, kubelet and kube-proxy documents. Quantities, such as `cpu: "1"`, are text. */
const NUMERIC =
  /^(port|qps|burst|min|verbosity|oomScoreAdj|podPidsLimit|podsPerCore|masqueradeBit|evictionMaxPodGracePeriod|max[A-Z]\w*|\w+(Port|QPS|Burst|Percent|Seconds|Factor|MaxFiles|MaxWorkers|MaxImages))$/;

function retype(value: unknown, path: string[]): unknown {
  if (Array.isArray(value)) return value.map((item) => retype(item, path));
  if (typeof value === "object" && value !== null) {
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, retype(inner, [...path, key])]));
  }
  const [key = "", parent] = path.toReversed();
  // The value of a flag, a variable or a taint.
  if (key === "value") return typeof value === "number" || typeof value === "boolean" ? String(value) : value;
  if (typeof value !== "string") return value;
  if (NUMERIC.test(key) && /^-?\d+(\.\d+)?$/.test(value)) return Number(value);
  const isSwitch = parent === undefined || parent === "featureGates" || /^(en|dis)abled$/.test(key);
  return isSwitch && /^(true|false)$/i.test(value) ? value.toLowerCase() === "true" : value;
}

/** One document or a list of them, as a list. */
export function typedDocuments(given: unknown): unknown {
  return retype(Array.isArray(given) ? given : [given], []);
}
