import { lines, sh, type Script } from "../../ssh/shell.js";
import { stateFolder, type ManagedFile } from "./files.js";
import { keepAdvertisements, printAdvertisementDrift } from "./router-advertisements.js";
import type { HostSpec } from "./spec.js";

/** Sorts after 99-sysctl.conf, where hardening guides switch forwarding off. */
export const sysctlPath = "/etc/sysctl.d/99-zz-kubewright.conf";
const swapMaskNote = `${stateFolder}/swap-masked`;
const swapServicesNote = `${stateFolder}/swap-services`;
/** Those of Debian, Ubuntu, Raspberry Pi OS and others that run swapon themselves, and so do not hang from swap.target. */
const swapServices = ["zramswap", "zram-config", "zram-swap", "dphys-swapfile", "systemd-swap", "swapspace"];
const printSwapServices = sh`for unit in ${swapServices}; do
  for link in /etc/systemd/system/*.wants/"$unit.service"; do if [ -L "$link" ]; then echo "$unit"; break; fi; done
done`;

const hasIpv6 = ({ podCidr, serviceCidr }: HostSpec): boolean => `${podCidr}${serviceCidr}`.includes(":");

function sysctlsOf(spec: HostSpec): string[] {
  const ipv6 = ["net.ipv6.conf.all.forwarding", "net.bridge.bridge-nf-call-ip6tables"];
  return ["net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables", ...(hasIpv6(spec) ? ipv6 : [])];
}

const procPath = (name: string): string => `/proc/sys/${name.replaceAll(".", "/")}`;
const isOn = (name: string): Script => sh`grep -qsx 1 ${procPath(name)}`;
export const keepsSwap = (spec: HostSpec): boolean => spec.settings.ignore_checks.includes("swap");
const swapIsActive = sh`grep -qs '^/' /proc/swaps`;
const swapEntry = String.raw`^[[:space:]]*[^#[:space:]]+[[:space:]]+[^[:space:]]+[[:space:]]+swap([[:space:]]|$)`;

export function kernelFiles(spec: HostSpec): ManagedFile[] {
  const settings = sysctlsOf(spec).map((name) => `${name} = 1\n`);
  return [
    { path: "/etc/modules-load.d/kubewright.conf", content: "overlay\nbr_netfilter\n" },
    { path: sysctlPath, content: settings.join("") },
  ];
}

/** A feature is looked for before its module is loaded: modprobe fails for some that are built in. */
export function configureKernel(spec: HostSpec): Script {
  return lines([
    sh`grep -qw overlay /proc/filesystems || modprobe overlay`,
    sh`[ -d /proc/sys/net/bridge ] || modprobe br_netfilter`,
    hasIpv6(spec) && keepAdvertisements,
    ...sysctlsOf(spec).map((name) => sh`${isOn(name)} || echo 1 >${procPath(name)}`),
    ...(keepsSwap(spec) ? [] : [disableSwap("/etc/fstab")]),
  ]);
}

export function commentOutSwap(fstab: string): Script {
  return sh`if grep -qsE ${swapEntry} ${fstab}; then sed -i -E ${`/${swapEntry}/s/^/#kubewright# /`} ${fstab}; fi`;
}

/** zram-generator's devices and the partitions that systemd discovers are in no fstab, but all hang from swap.target. */
export function disableSwap(fstab: string): Script {
  return sh`${commentOutSwap(fstab)}
if ${swapIsActive} && [ ! -L /etc/systemd/system/swap.target ]; then : >${swapMaskNote}; systemctl -q mask swap.target; fi
for unit in $(${printSwapServices}); do
  echo "$unit" >>${swapServicesNote}
  systemctl -q disable --now "$unit"
done
if ${swapIsActive}; then swapoff -a; fi`;
}

/** Swap comes back at the next boot. */
export const restoreSwap = sh`if grep -qs '^#kubewright# ' /etc/fstab; then sed -i 's/^#kubewright# //' /etc/fstab; fi
if [ -e ${swapMaskNote} ]; then systemctl -q unmask swap.target; rm -f ${swapMaskNote}; fi
if [ -e ${swapServicesNote} ]; then
  while read -r unit; do systemctl -q enable "$unit" || :; done <${swapServicesNote}
  rm -f ${swapServicesNote}
fi`;

/** Prints `drift TEXT` for each setting of the running kernel that is not as it should be. */
export function printKernelDrift(spec: HostSpec): Script {
  const swap = sh`if ${swapIsActive} || grep -qsE ${swapEntry} /etc/fstab || [ -n "$(${printSwapServices})" ]; then
  echo drift turn swap off
fi`;
  return lines([
    hasIpv6(spec) && printAdvertisementDrift,
    ...sysctlsOf(spec).map((name) => sh`${isOn(name)} || echo ${`drift set ${name} to 1`}`),
    ...(keepsSwap(spec) ? [] : [swap]),
  ]);
}
