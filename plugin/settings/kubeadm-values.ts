/** Gives the values in `kubeadm_config` the types that kubeadm demands: it takes neither "200" for 200 nor the reverse. */

/** The numeric fields of the kubeadm, kubelet and kube-proxy documents. Quantities, such as `cpu: "1"`, are text. */
const NUMERIC =
  /^(port|qps|burst|min|verbosity|numaNode|priority|oomScoreAdj|podPidsLimit|podsPerCore|masqueradeBit|evictionMaxPodGracePeriod|max[A-Z]\w*|\w+(Port|QPS|Burst|Percent|Seconds|Factor|PerMillion|MaxFiles|MaxWorkers|MaxImages))$/;
/** Fields that hold text, or a list of texts, which may look like a number or a switch. */
const TEXT =
  /^(key|name|value|description|imageTag|clusterName|kubernetesVersion|certSANs|certificateKey|reservedSystemCPUs|containerLogMaxSize)$/;
/** Mappings whose keys are the user's and whose values are all text. */
const TEXT_MAPPING =
  /^(extraArgs|kubeletExtraArgs|(kube|system|qos)Reserved|eviction(Hard|Soft|SoftGracePeriod|MinimumReclaim)|\w+PolicyOptions)$/;
const SWITCH = /^(?:(true|yes|on|y)|false|no|off|n)$/i;

function retypeScalar(value: unknown, key = "", parent = ""): unknown {
  if (TEXT.test(key) || TEXT_MAPPING.test(parent))
    return typeof value === "number" || typeof value === "boolean" ? String(value) : value;
  if (typeof value !== "string") return value;
  if (NUMERIC.test(key) && /^[-+]?\d[\d_]*(\.\d+)?(e\+?\d+)?$/i.test(value)) return Number(value.replaceAll("_", ""));
  const [word, isOn] = SWITCH.exec(value) ?? [];
  return word ? Boolean(isOn) : value;
}

export function retype(value: unknown, key?: string, parent?: string): unknown {
  if (Array.isArray(value)) return value.map((item) => retype(item, key));
  if (typeof value !== "object" || value === null) return retypeScalar(value, key, parent);
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, retype(inner, name, key)]));
}
