/** Searches a lab host's whole disk, and its file systems in memory, for values that must not be there. */
import { on } from "../lab/harness/index.js";

/** The files that hold any of the values, sorted. Those that came with the host's image are skipped. */
export async function filesHolding(host: number, values: string[]): Promise<string[]> {
  const script = `values=$(cat)
    find / \\( -path /proc -o -path /sys -o -path /dev \\) -prune -o -type f -cnewer /etc/machine-id -print0 2>/dev/null |
      xargs -0 sh -c 'printf "%s\\n" "$0" | grep -lasF -f - -- "$@"' "$values" || true`;
  return (await on(host, script, { input: values.join("\n") })).split("\n").filter(Boolean).sort();
}

/** A line from the middle of each private key under /etc/kubernetes and of the kubelet, also as kubeconfigs hold them. */
export async function keysOf(host: number): Promise<string[]> {
  const script = `for key in $(find /etc/kubernetes /var/lib/kubelet/pki -name '*.key' -o -name 'kubelet-client-2*.pem'); do
      sed -n '/PRIVATE KEY/{n;n;p;q}' "$key"
    done
    cat /etc/kubernetes/*.conf | sed -n 's/^ *client-key-data: //p' | cut -c 200-260`;
  return (await on(host, script)).split("\n").filter(Boolean);
}
