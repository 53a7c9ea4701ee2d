/** Faults that strike while kubeadm runs. A wrapper holds kubeadm back until the fault has struck, so no race decides. */
import assert from "node:assert/strict";
import { eventually } from "./eventually.js";
import { on } from "./hosts.js";
import type { Site } from "./site.js";

/** It lets kubeadm write its first files, then freezes it until /run/go exists. */
const WRAPPER = `#!/bin/sh
case "$1 $2" in "init --config" | "join --config") ;; *) exec /usr/bin/kubeadm "$@" ;; esac
echo "$1" >>/run/kubeadm-runs
/usr/bin/kubeadm "$@" &
until [ -e /var/lib/kubelet/config.yaml ] || ! kill -0 $! 2>/dev/null; do sleep 0.05; done
kill -STOP $!; touch /run/frozen
until [ -e /run/go ]; do sleep 0.1; done
kill -CONT $!; wait $!`;

/**
 * Runs the command, and during that host's `kubeadm init` or `join` either kills the engine or cuts its connection.
 * After a cut, the command must succeed with one run of kubeadm. After a kill, kubeadm goes on alone.
 */
export async function interrupt(site: Site, words: string[], host: number, fault: "kill" | "cut"): Promise<void> {
  const arm =
    "rm -f /run/go /run/frozen /run/kubeadm-runs; cat >/usr/local/sbin/kubeadm; chmod +x /usr/local/sbin/kubeadm";
  await on(host, arm, { input: WRAPPER });
  const running = site.spawn(words);
  let over = false;
  void running.done.then(() => (over = true));
  await eventually(async () => over || (await on(host, "test -e /run/frozen")) === "", 900);
  assert.ok(!over, `It ended before kubeadm ran:\n${running.output()}`);
  if (fault === "kill") {
    running.child.kill("SIGKILL");
    await running.done;
  } else {
    await on(host, "pkill -KILL sshd-session");
  }
  await on(host, "touch /run/go; rm /usr/local/sbin/kubeadm");
  if (fault === "kill") return;
  const { status, output } = await running.done;
  assert.equal(status, 0, output);
  assert.equal(await on(host, "wc -l </run/kubeadm-runs"), "1");
}
