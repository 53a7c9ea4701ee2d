import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "mocha";
import { withTemporaryFolder } from "../../plugin/home.js";
import { kubeletIsUnchanged } from "../../plugin/upkeep/prompt-restarts.js";

describe("the kubelet's restarts during kubeadm upgrade", () => {
  it("are left out once another kubelet is on the disk", () =>
    withTemporaryFolder(async (folder) => {
      const kubelet = join(folder, "kubelet");
      copyFileSync("/bin/sh", kubelet);
      const running = spawn(kubelet, ["-c", "read -r line"]);
      await once(running, "spawn");
      const script = `PATH=$0; systemctl() { echo ${running.pid}; }; ${kubeletIsUnchanged.text}`;
      const mayRestart = (): boolean => spawnSync("/bin/sh", ["-c", script, folder]).status === 0;
      try {
        assert.equal(mayRestart(), true);
        copyFileSync("/bin/sh", `${kubelet}.new`);
        renameSync(`${kubelet}.new`, kubelet);
        assert.equal(mayRestart(), false);
      } finally {
        running.stdin.end();
      }
    }));
});
