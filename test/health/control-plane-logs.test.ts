import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { quoteControlPlane } from "../../plugin/kubeadm/control-plane-logs.js";
import type { Host } from "../../plugin/ssh/host.js";
import { raw } from "../../plugin/ssh/shell.js";
import { Sandbox } from "../host/fixture.js";

describe("the control plane's last lines", () => {
  const box = new Sandbox();
  const attempt: Host["attempt"] = (_, { text }) =>
    Promise.resolve(box.attempt(raw(text.replaceAll("/var/log/", "/var/lib/"))));

  function quote(ended: string): Promise<string> {
    for (const name of ["etcd", "kube-apiserver"])
      box.write(
        `var/lib/pods/kube-system_${name}-m1_0a/${name}/0.log`,
        `2026-01-01T00:00:00Z stderr F ${name} speaks\n`,
      );
    box.program("pgrep", `case $2 in *${ended}*) exit 1 ;; esac`);
    return quoteControlPlane({ attempt } as Host, "kube-apiserver");
  }

  it("are those of the program that has ended", async () => {
    assert.equal(await quote("etcd"), "\nThe log of etcd ends with:\n  | etcd speaks");
  });

  it("are the suspect's while all run", async () => {
    assert.match(await quote("none"), /^\nThe log of kube-apiserver ends with:\n.*speaks$/);
  });
});
