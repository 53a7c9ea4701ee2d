import assert from "node:assert/strict";
import { parseRecipe } from "../../plugin/bundle/recipe.js";
import type { ClusterNode } from "../../plugin/cluster/cluster.js";
import { messageOf } from "../../plugin/errors.js";
import type { Host } from "../../plugin/ssh/host.js";
import { checkSoftwareAtHand } from "../../plugin/upkeep/upgrade.js";
import { Deployment } from "../plugin/deployment.js";
import { reportOf } from "./fixture.js";

describe("the checks before an upgrade", () => {
  const cgroupV1 = "cgroup";

  /** The report for a master that has the version's packages already, and reports these facts. Empty if it may go. */
  async function refusal(version: string, facts: string[], inputs: object = {}, adopted = false): Promise<string> {
    const installed = ["kubeadm", "kubelet", "kubectl"].flatMap((name) => [
      `${name} ${version}`,
      `package ${name} ${version}-1.1`,
      `held ${name}`,
    ]);
    const commands = ["apt-get", "ip", "iptables"].map((name) => `command ${name}`);
    const report = reportOf(1, ...facts, "containerd 2.3.5", "joined yes", ...installed, ...commands);
    const node: ClusterNode = new Deployment({ master: 1, worker: 0 }, inputs).node("m1");
    Object.assign(node.cluster.ctx, { logger: { warn: () => undefined } });
    const host = { address: node.member.address, run: async () => report } as unknown as Host;
    const nodes = [{ ...node, host, member: { ...node.member, adopted } }];
    return checkSoftwareAtHand(nodes, version).then(() => "", messageOf);
  }

  it("refuse 1.35 and later on cgroup v1, unless that is waived", async () => {
    assert.equal(await refusal("1.34.9", [cgroupV1]), "");
    assert.match(
      await refusal("1.35.0", [cgroupV1]),
      /192\.0\.2\.1: \[cgroups\] Kubernetes 1\.35\.0 refuses cgroup v1/,
    );
    assert.equal(await refusal("1.35.0", [cgroupV1], { ignore_checks: ["cgroups"] }), "");
  });

  it("refuse an adopted machine whose containerd is too old for the new version", async () => {
    assert.equal(await refusal("1.35.0", ["containerd 1.7.24"], {}, true), "");
    assert.match(await refusal("1.36.0", ["containerd 1.7.24"], {}, true), /containerd is 1\.7\.24, .* 2\.2\.0/);
  });

  it("name all of a machine's faults at once", async () => {
    const flag = "kubelet_args KUBELET_EXTRA_ARGS=--pod-infra-container-image=pause:3";
    const report = await refusal("1.35.0", [cgroupV1, "disk 500000", flag]);
    assert.deepEqual(report.match(/(?<=\[)\w+(?=\])/g), ["cgroups", "disk", "kubelet"]);
    assert.equal(await refusal("1.34.9", [flag]), "");
  });

  it("let etcd move to its next series only from a release that can", async () => {
    const etcd = (tag: string) => [`etcd_image registry.example:5000/etcd:${tag}`];
    assert.match(
      await refusal("1.37.4", etcd("3.6.8-0")),
      /etcd 3\.7, .* 3\.6\.11 or later first\. This one runs 3\.6\.8/,
    );
    assert.equal(await refusal("1.37.4", etcd("3.6.11-0")), "");
    assert.equal(await refusal("1.37.4", etcd("v3")), "");
    assert.equal(await refusal("1.37.5", etcd("3.7.0-0")), "");
    assert.equal(await refusal("1.36.4", etcd("3.6.8-0")), "");
    assert.match(await refusal("1.34.3", etcd("3.5.16-0")), /etcd 3\.6, .* 3\.5\.20/);
  });

  it("judge etcd by the tag that kubeadm_config chooses", async () => {
    const running = ["etcd_image registry.k8s.io/etcd:3.6.8-0"];
    const tag = (imageTag: string) => ({
      kubeadm_config: [{ kind: "ClusterConfiguration", etcd: { local: { imageTag } } }],
    });
    assert.equal(await refusal("1.37.4", running, tag("3.6.16-0")), "");
    assert.match(await refusal("1.36.4", running, tag("3.7.1-0")), /\[etcd\]/);
  });
});

describe("a bundle's recipe", () => {
  it("is refused if its containerd is too old for its Kubernetes", () => {
    const options = { arch: "amd64", network: "none", image: [], runcVersion: "1.4.3", cniVersion: "1.9.1" };
    const recipe = (kubernetesVersion: string) =>
      parseRecipe({ ...options, kubernetesVersion, containerdVersion: "1.7.29" });
    assert.equal(recipe("1.35.0").containerdVersion, "1.7.29");
    assert.throws(() => recipe("1.36.0"), /--containerd-version must be 2\.2\.0 or later for Kubernetes 1\.36\.0/);
    assert.throws(() => recipe("1.36"), /--kubernetes-version must have three numbers/);
  });
});
