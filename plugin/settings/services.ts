/** The inputs of the cluster services. They are read one by one, so that a fault in one stops only what needs it. */
import * as z from "zod";
import { parseAddressRange } from "./address-ranges.js";
import type { Settings } from "./cluster.js";
import { setting } from "./define.js";
import { parseSettings, strictMapping } from "./parse.js";
import { flag, words } from "./values.js";

export const storageInputs = {
  storage: setting(z.enum(["none", "local-path"], "must be local-path or none"), {
    default: "none",
    description: "With local-path, a default StorageClass keeps each volume in a folder on its pod's node.",
  }),
};

export const metricsInputs = {
  metrics: setting(flag, {
    default: false,
    description: "Whether to run metrics-server, which `kubectl top` and autoscalers need.",
  }),
};

const addressRange = z
  .string()
  .refine(
    (given) => parseAddressRange(given) !== undefined,
    "must be a rising range such as 10.0.0.200-10.0.0.210, a CIDR range, or one address",
  );

export const loadBalancerInputs = {
  load_balancer: setting(
    strictMapping({
      addresses: words
        .pipe(z.array(addressRange))
        .default([])
        .describe("Free addresses on the nodes' network: FIRST-LAST, a CIDR range, or one address each."),
    }),
    { default: {}, description: "With addresses, MetalLB gives one of them to each Service of the type LoadBalancer." },
  ),
};

const storage = z.object(storageInputs);
const metrics = z.object(metricsInputs);
const loadBalancer = z.object(loadBalancerInputs);

export const hasLocalPath = (settings: Settings): boolean =>
  !settings.existing && parseSettings(storage, settings).storage === "local-path";

export const hasMetrics = (settings: Settings): boolean =>
  !settings.existing && parseSettings(metrics, settings).metrics;

export const balancedRanges = (settings: Settings): string[] =>
  settings.existing ? [] : parseSettings(loadBalancer, settings).load_balancer.addresses;
