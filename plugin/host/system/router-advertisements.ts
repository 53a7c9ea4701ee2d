/**
 * A kernel that forwards IPv6 drops the default routes that it has learnt from router advertisements, and ignores
 * further ones, except on interfaces whose accept_ra is 2. NetworkManager and systemd-networkd listen by themselves.
 */
import { sh } from "../../ssh/shell.js";

/** Sorts before the file that turns forwarding on. Its lines have slashes, since an interface's name may have dots. */
export const ADVERTISEMENTS_FILE = "/etc/sysctl.d/99-zy-kubewright-accept-ra.conf";

/** Only interfaces that depend on advertisements get the setting: on any other, a pod could pose as a router. */
const printEndangered = sh`for name in $({
  ip -6 route show proto ra | grep -o ' dev [^ ]*' | cut -c 6-
  ip -6 -o address show dynamic | awk '{ print $2 }'
  cut -s -d / -f 4 ${ADVERTISEMENTS_FILE}
} 2>/dev/null | sort -u); do
  if grep -qsx 1 "/proc/sys/net/ipv6/conf/$name/accept_ra"; then echo "$name"; fi
done`;

/** It must run before forwarding is turned on. */
export const keepAdvertisements = sh`for name in $(${printEndangered}); do
  line="net/ipv6/conf/$name/accept_ra = 2"
  grep -qsxF "$line" ${ADVERTISEMENTS_FILE} || { mkdir -p /etc/sysctl.d; echo "$line" >>${ADVERTISEMENTS_FILE}; }
  echo 2 >"/proc/sys/net/ipv6/conf/$name/accept_ra"
done`;

export const printAdvertisementDrift = sh`for name in $(${printEndangered}); do
  echo "drift keep accepting router advertisements on $name"
done`;
