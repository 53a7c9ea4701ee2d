import { KubewrightError } from "../errors.js";
import { calico } from "./calico.js";
import { cilium } from "./cilium.js";
import { flannel } from "./flannel.js";
import { manifest } from "./manifest.js";
import type { Network } from "./network.js";
import { routed } from "./routed.js";
import { weave } from "./weave.js";

/** The operator installs a network afterwards. */
const none: Network = { name: "none", objects: () => [] };

export const NETWORKS: Network[] = [weave, routed, flannel, calico, cilium, manifest, none];

export function networkOf({ network }: { network: string }): Network {
  const found = NETWORKS.find(({ name }) => name === network);
  if (found) return found;
  throw new KubewrightError({
    code: "bad-setting",
    message: `network: there is no network "${network}".`,
    advice: `Choose one of ${NETWORKS.map(({ name }) => name).join(", ")}.`,
    input: "network",
  });
}
