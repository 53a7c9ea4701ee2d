import assert from "node:assert/strict";
import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { beforeEach, describe, it } from "mocha";
import { startProbe } from "../../plugin/verify/probe-scripts.js";
import { Sandbox } from "../host/fixture.js";

describe("the script that starts a probe pod", () => {
  const box = new Sandbox();
  const start = (maxPods = 110) => box.run(startProbe("kubewright-verify-1", "1", { name: "w1", maxPods })).trim();
  const manifests = () => readdirSync(box.path("static pods"));

  beforeEach(() => {
    box.write("static pods/.keep", "");
    box.write("var/lib/kubelet/config.yaml", `staticPodPath: "${box.path("static pods")}"\n`);
    for (const pod of ["a", "b", "c"]) box.write(`var/lib/kubelet/pods/${pod}/etc-hosts`, "");
    box.program("systemctl", 'case "$*" in *verify*) exit 3 ;; esac');
    box.program("systemd-run", "");
    box.program("containerd", `echo "    sandbox = 'mirror.example:5000/pause:3.10'"`);
    box.program("ctr", 'if [ "$3" = tasks ]; then echo "0a1b 4321 RUNNING"; else echo 0a1b; fi');
  });

  it("runs the pause image of containerd 1 and 2", () => {
    const image = () => JSON.parse(box.read("static pods/kubewright-verify-1.json")).spec.containers[0].image;
    assert.equal(start(), "running 0a1b 4321");
    assert.equal(image(), "mirror.example:5000/pause:3.10");
    box.program(
      "containerd",
      `echo '    sandbox_mode = "podsandbox"'; echo '    sandbox_image = "k8s.example/pause:3.9"'`,
    );
    start();
    assert.equal(image(), "k8s.example/pause:3.9");
  });

  it("starts none on a full node, where the kubelet would evict another pod for it", () => {
    box.program("kubectl", "printf 'pod/a\\npod/b\\npod/c\\n'");
    assert.match(start(4), /^skipped .*no room/);
    assert.deepEqual(manifests(), [".keep"]);
    box.program("kubectl", "echo pod/a");
    assert.match(start(4), /^running/, "pods that have ended take no room");
  });

  it("writes no manifest unless the unit that removes it has started", () => {
    box.program("systemd-run", "exit 1");
    assert.throws(() => start());
    assert.ok(!existsSync(box.path("run/kubewright-verify-1.json")));
  });

  it("removes the link that a power cut has left", () => {
    symlinkSync(box.path("run/gone.json"), box.path("static pods/kubewright-verify-0.json"));
    start();
    assert.deepEqual(manifests(), [".keep", "kubewright-verify-1.json"]);
  });
});
