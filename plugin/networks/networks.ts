import { KubewrightError } from "../errors.js";
import { manifest } from "./manifest.js";
import type { Network } from "./network.js";
import { routed } from "./routed.js";
import { weave } from "./weave.js";

export const NETWORKS: Network[] = [
  weave,
  routed,
  manifest,
  { name: "none", summary: "you install a network yourself", objects: () => [] },
];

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
