/** Ranges of addresses as MetalLB takes them: FIRST-LAST, a CIDR range, or one address. */
import ipaddr from "ipaddr.js";
import { type Family, familyOf } from "./families.js";
import { isAddress, isRange } from "./ranges.js";

export interface AddressRange {
  family: Family;
  first: bigint;
  last: bigint;
}

const numberOf = (address: string): bigint =>
  ipaddr
    .parse(address)
    .toByteArray()
    .reduce((sum, byte) => (sum << 8n) | BigInt(byte), 0n);

/** Go reads an IPv4-mapped address as IPv4, and refuses a zone. */
const isPlain = (address: string): boolean =>
  isAddress(address) && !address.includes("%") && ipaddr.parse(address).range() !== "ipv4Mapped";

/** Nothing, if the text is none of the three forms, or ends before it begins. */
export function parseAddressRange(text: string): AddressRange | undefined {
  const family = familyOf(text);
  if (text.includes("/")) {
    const [base = "", prefix] = text.split("/");
    if (!isRange(text) || !isPlain(base)) return undefined;
    const size = 1n << BigInt((family === "IPv4" ? 32 : 128) - Number(prefix));
    const first = (numberOf(base) / size) * size;
    return { family, first, last: first + size - 1n };
  }
  const ends = text.split("-").map((end) => end.trim());
  if (ends.length > 2 || !ends.every((end) => isPlain(end) && familyOf(end) === family)) return undefined;
  const [first, last] = [numberOf(ends[0]!), numberOf(ends.at(-1)!)];
  return first <= last ? { family, first, last } : undefined;
}

/** False if either is no range, as a host name is not. */
export function rangesOverlap(one: string, other: string): boolean {
  const [a, b] = [parseAddressRange(one), parseAddressRange(other)];
  return a !== undefined && a.family === b?.family && a.first <= b.last && b.first <= a.last;
}
