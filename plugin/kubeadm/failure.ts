/** Tells a failure of `kubeadm init` that may pass from one that every attempt would meet. */
import type { Host } from "../ssh/host.js";
import { lastLines, redact } from "../ssh/redact.js";
import { sh } from "../ssh/shell.js";

/** These checks of kubeadm's ask another machine or a service that is starting. All others judge the machine as it is. */
const MAY_PASS = /^(ImagePull|CRI|ExternalEtcd\w*|Service-\w+)$/;
const IMAGE_REFUSED = /not found|manifest unknown|unauthorized|denied|forbidden|x509:|invalid reference/i;
const BAD_SETTING = /invalid phase name|unknown phase|patches? (directory|file|target)|(apply|read|list|parse) patch/i;

export function isPermanent(reason: string): boolean {
  const checks = [...reason.matchAll(/\[ERROR ([^\]]+)\]:?(.*)/g)];
  return (
    BAD_SETTING.test(reason) ||
    checks.some(
      ([, name = "", text = ""]) => !MAY_PASS.test(name) || (name === "ImagePull" && IMAGE_REFUSED.test(text)),
    )
  );
}

const REFUSALS =
  "unknown flag|invalid argument .* for .*flag|flag provided but not defined|invalid value .* for flag|" +
  "failed to (validate|load) kubelet config|unrecognized feature gate|unknown (admission )?plugin";

/** kubeadm only sees that the kubelet or a static pod does not come up. The program itself says if it refuses a setting. */
export async function refusedSetting(host: Host): Promise<string | undefined> {
  const script = sh`{
    run=$(journalctl -q --no-pager -o export -n 50 _SYSTEMD_UNIT=kubelet.service | sed -n 's/^_SYSTEMD_INVOCATION_ID=//p' | tail -n 1)
    [ -z "$run" ] || journalctl -q --no-pager -o cat "_SYSTEMD_INVOCATION_ID=$run" --since -1min | sed 's/^/kubelet: /'
    for folder in /var/log/pods/kube-system_*/*/; do
      find "$folder" -name '*.log' -mmin -4 -exec tail -q -n 300 {} + | cut -d ' ' -f 4- | sed "s/^/$(basename "$folder"): /"
    done
  } 2>/dev/null | grep -E ${REFUSALS} | cut -c1-400 | tail -n 1`;
  const { stdout } = await host.attempt("look for a refused setting", script);
  return lastLines(redact(stdout), 1).trim() || undefined;
}
