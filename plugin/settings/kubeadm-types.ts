/**
 * The declared types of the fields of the kubeadm, kubelet and kube-proxy documents. kubeadm takes neither "200" for
 * 200 nor the reverse. A field that is not listed, such as one of a later release, keeps the value that was written.
 */
const fields = (names: string): Set<string> => new Set(names.trim().split(/\s+/));

const NUMBERS = fields(`
  bindPort burst containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS evictionMaxPodGracePeriod
  healthzPort idsPerPod imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit iptablesMasqueradeBit
  kubeAPIBurst kubeAPIQPS masqueradeBit maxOpenFiles maxParallelImagePulls maxPerCore maxPods memoryThrottlingFactor min
  nodeLeaseDurationSeconds nodeStatusMaxImages numaNode oomScoreAdj podPidsLimit podsPerCore port priority qps
  readOnlyPort registryBurst registryPullQPS samplingRatePerMillion shutdownGracePeriodSeconds tlsCurvePreferences verbosity`);

const SWITCHES = fields(`
  bindAddressHardFail cgroupsPerQOS cpuCFSQuota disabled dryRun enableContentionProfiling enableControllerAttachDetach
  enableDebugFlagsHandler enableDebuggingHandlers enableProfiling enableProfilingHandler enableServer
  enableSystemLogHandler enableSystemLogQuery enabled failCgroupV1 failSwapOn featureGates.* imagePullSerial
  kernelMemcgNotification localStorageCapacityIsolation localhostNodePorts makeIPTablesUtilChains masqueradeAll
  mergeDefaultEvictionSettings protectKernelDefaults readOnly registerNode rotateCertificates runOnce seccompDefault
  serializeImagePulls serverTLSBootstrap singleProcessOOMKill splitStream strictARP tcpBeLiberal windowsRunAsService`);

/** Only those whose text can look like a number or a switch. */
const TEXTS = fields(`
  certSANs certificateKey clusterName containerLogMaxSize cpuManagerPolicyOptions.* defaultPodSysctls.* description
  evictionHard.* evictionMinimumReclaim.* evictionSoft.* evictionSoftGracePeriod.* extraArgs.* imageTag key
  kubeReserved.* kubeletExtraArgs.* kubernetesVersion name qosReserved.* reservedSystemCPUs showHiddenMetricsForVersion
  systemReserved.* topologyManagerPolicyOptions.* value`);

function convert(value: unknown, key?: string, parent?: string): unknown {
  const isIn = (list: Set<string>): boolean => list.has(key ?? "") || list.has(`${parent}.*`);
  if (isIn(TEXTS)) return typeof value === "number" || typeof value === "boolean" ? String(value) : value;
  if (typeof value !== "string") return value;
  if (isIn(NUMBERS) && /^[-+]?\d[\d_]*(\.\d+)?(e\+?\d+)?$/i.test(value)) return Number(value.replaceAll("_", ""));
  const [word, isOn] = /^(?:(true|yes|on|y)|false|no|off|n)$/i.exec(value) ?? [];
  return isIn(SWITCHES) && word ? Boolean(isOn) : value;
}

export function withDeclaredTypes(value: unknown, key?: string, parent?: string): unknown {
  if (Array.isArray(value)) return value.map((item) => withDeclaredTypes(item, key));
  if (typeof value !== "object" || value === null) return convert(value, key, parent);
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, withDeclaredTypes(inner, name, key)]));
}
