import ipaddr from "ipaddr.js";
import { familyOf, isDualStack, primaryRange, rangesOf } from "./families.js";

export function isRange(text: string): boolean {
  return ipaddr.IPv4.isValidCIDRFourPartDecimal(text) || ipaddr.IPv6.isValidCIDR(text);
}

export function isAddress(text: string): boolean {
  return ipaddr.IPv4.isValidFourPartDecimal(text) || ipaddr.IPv6.isValid(text);
}

export const prefixOf = (range: string): number => ipaddr.parseCIDR(range)[1];

/** An IPv6 address can be written in many ways. This is the one that `ip`, ufw and Kubernetes print. */
export function canonicalAddress(address: string): string {
  return ipaddr.IPv6.isValid(address) ? ipaddr.IPv6.parse(address).toRFC5952String() : address;
}

/** Two ranges, written so that equal ones compare equal. One range stays as it is, since records hold it as typed. */
export function canonicalRanges(cidrs: string): string {
  if (!isDualStack(cidrs) || !rangesOf(cidrs).every(isRange)) return cidrs;
  const canonical = (range: string): string =>
    `${ipaddr[familyOf(range)].networkAddressFromCIDR(range).toString()}/${prefixOf(range)}`;
  return rangesOf(cidrs).map(canonical).join(",");
}

/** How many bits of the range number its addresses. */
export function hostBits(range: string): number {
  const [address, prefix] = ipaddr.parseCIDR(range);
  return address.toByteArray().length * 8 - prefix;
}

/** The range's base address plus an offset below 256, which must fit in the range. Of two ranges, the first counts. */
export function addressIn(cidrs: string, offset: number): string {
  const range = primaryRange(cidrs);
  const family = range.includes(":") ? ipaddr.IPv6 : ipaddr.IPv4;
  const bytes = family.networkAddressFromCIDR(range).toByteArray();
  return ipaddr.fromByteArray(bytes.with(-1, (bytes.at(-1) ?? 0) + offset)).toString();
}

export interface Endpoint {
  host: string;
  port: number;
}

export const API_PORT = 6443;

export function formatEndpoint({ host, port }: Endpoint): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

export function apiUrl(host: string, port = API_PORT): string {
  return `https://${formatEndpoint({ host, port })}`;
}

/** Reads `host`, `host:port` or `[v6]:port`. */
export function parseEndpoint(text: string): Endpoint | undefined {
  const match = /^(?:\[([0-9a-f:.]+)\]|([a-z0-9](?:[a-z0-9.-]*[a-z0-9])?))(?::(\d{1,5}))?$/i.exec(text);
  const host = match?.[1] && ipaddr.IPv6.isValid(match[1]) ? match[1] : match?.[2];
  const port = Number(match?.[3] ?? API_PORT);
  return host && port > 0 && port < 65536 ? { host, port } : undefined;
}
