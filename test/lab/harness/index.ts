/** What a lab test needs. Files run side by side in one lab, so each uses host numbers of its own. */
export { labInputs, type Pools } from "../../../lab/inputs.js";
export {
  addressOf,
  FILES_URL,
  ipv6AddressOf,
  nameOf,
  REGISTRY_URL,
  REPOSITORY_URL,
  SSH_KEY,
  SSH_USER,
} from "../../../lab/system/layout.js";
export { BUSYBOX_IMAGE } from "../../../lab/content/images.js";
export { labStatus } from "../../../lab/status.js";
export { type CliResult, type RunningCli, spawnCli } from "./cli.js";
export { etcdctl, etcdMembers, kubectl, kubectlApply, kubectlJson, readyNodes } from "./cluster.js";
export { eventually } from "./eventually.js";
export { addHosts, lab, on, removeHosts, tryOn, useHosts } from "./hosts.js";
export { processIdentities } from "./processes.js";
export { Site } from "./site.js";
export { checkTraffic } from "./traffic.js";
