/** The values of pod_cidr and service_cidr: one range, or one of each family. */
import * as z from "zod";
import { type Family, familiesOf, familyOf, isDualStack, rangesOf } from "./families.js";
import { canonicalRanges, hostBits, isRange } from "./ranges.js";

const FORM = "must be a range, such as 172.30.0.0/16, or a list of an IPv4 and an IPv6 range";

export const ranges = z
  .union([z.string(), z.array(z.string())], FORM)
  .transform((given) => [given].flat().flatMap((each) => each.split(/[\s,]+/).filter(Boolean)))
  .refine((given) => given.length > 0 && given.every(isRange), { error: FORM, abort: true })
  .refine((given) => new Set(given.map(familyOf)).size === given.length, {
    error: "takes at most one IPv4 and one IPv6 range",
    abort: true,
  })
  .transform((given) => canonicalRanges(given.join(",")));

export const serviceRanges = ranges
  .refine(
    (cidrs) => rangesOf(cidrs).every((range) => hostBits(range) >= 4),
    "is too small: DNS takes the range's base + 10, so use /28 or larger (/124 for IPv6)",
  )
  .refine(
    (cidrs) => rangesOf(cidrs).every((range) => hostBits(range) <= 20),
    "is too large: Kubernetes takes /12 at most (/108 for IPv6)",
  );

export const SERVICE_RANGES: Record<Family, string> = { IPv4: "10.152.183.0/24", IPv6: "fd00:152:183::/112" };

/** With two pod ranges, the default service_cidr has both families too, in the same order. */
export function defaultServiceRanges(podCidr: string): string {
  if (!isDualStack(podCidr)) return SERVICE_RANGES.IPv4;
  return familiesOf(podCidr)
    .map((family) => SERVICE_RANGES[family])
    .join(",");
}
