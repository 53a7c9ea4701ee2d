import assert from "node:assert/strict";
import type { Context } from "../../plugin/context.js";
import { awaitPulls, pullThroughKubeadm, startPulls } from "../../plugin/host/images.js";
import type { Survey } from "../../plugin/host/packages/survey.js";
import type { Host } from "../../plugin/ssh/host.js";
import { lines } from "../../plugin/ssh/shell.js";
import { Sandbox, specWith } from "./fixture.js";

describe("pulling a role's images while the first master initialises", () => {
  const box = new Sandbox();
  const [API, PROXY, PAUSE] = ["kube-apiserver:v1", "kube-proxy:v1", "pause:3"].map((name) => `k8s.example/${name}`);

  async function pull(role: string, present: string[] = [], outcome = "") {
    for (const name of ["ctr", "kubeadm"]) box.program(name, outcome);
    const warnings: string[] = [];
    const host = { ...box.host, logger: { warn: (text) => warnings.push(text) } } as unknown as Host;
    const spec = specWith({ role, extraImages: ["net.example/agent:1"] });
    await pullThroughKubeadm({} as Context, host, spec, {
      kubeadmImages: [API, PROXY, PAUSE],
      images: present,
    } as Survey);
    return {
      pulled: box
        .calls(/ pull /)
        .map((call) => call.replace(/^ctr .* |(?<=^kubeadm) .*/, ""))
        .sort(),
      warnings,
    };
  }

  it("leaves a new master's to kubeadm, apart from the network's", async () => {
    assert.deepEqual(await pull("master"), { pulled: ["kubeadm", "net.example/agent:1"], warnings: [] });
  });

  it("asks only for those that a master lacks", async () => {
    assert.deepEqual((await pull("master", [API, PAUSE])).pulled, [PROXY, "net.example/agent:1"]);
  });

  it("gives a worker none of the control plane's", async () => {
    assert.deepEqual((await pull("worker")).pulled, [PROXY, PAUSE, "net.example/agent:1"]);
  });

  it("asks ctr 2 for the machine's own platform alone, and gives ctr 1 no flag that it lacks", async () => {
    const versions = { "containerd.io v2.3.6": true, "github.com/containerd/containerd 1.7.24~ds1": false };
    for (const [version, flagged] of Object.entries({ ...versions, "containerd.io v1.7.29": false })) {
      box.program("ctr", `echo ctr ${version}`);
      box.run(lines([await startPulls({} as Context, specWith(), [PAUSE]), awaitPulls]));
      assert.equal(box.calls(/ pull /)[0].includes(" --skip-metadata "), flagged, version);
    }
  });

  it("warns of each failure with its reason, and goes on", async () => {
    const { warnings } = await pull("master", [], "echo no route >&2; echo To see the stack trace >&2; exit 1");
    assert.deepEqual(warnings.map((text) => text.split(". The kubelet")[0]).sort(), [
      "Could not pull net.example/agent:1: no route",
      "Could not pull the control plane's images: no route",
    ]);
  });
});
