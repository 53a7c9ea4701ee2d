import assert from "node:assert/strict";
import { join } from "node:path";
import { after, describe, it } from "mocha";
import { requireLab } from "../../lab/record.js";
import { FILES_URL, REGISTRY_URL } from "../../lab/system/layout.js";
import * as h from "../lab/harness/index.js";
import { checkPublished, kubeletServer } from "./endpoint.js";

const [M1, M2, WORKER] = [187, 188, 189] as const;

describe("several masters with no shared address, on machines that have no registry", () => {
  h.useHosts([M1, M2, WORKER]);
  const site = new h.Site({ masters: [M1, M2], workers: [WORKER] }, { registries: undefined });
  const archive = [
    "--file",
    join(site.folder, "backup.kwb"),
    "--passphrase-file",
    site.write("key", "a long passphrase"),
  ];
  const askAsKubelet = () => h.on(WORKER, "kubectl --kubeconfig /etc/kubernetes/kubelet.conf get --raw /version");
  after(() => site.dispose());

  async function checkBalanced(): Promise<void> {
    assert.equal(await kubeletServer(WORKER), "https://127.0.0.1:6443");
    assert.equal(await h.on(WORKER, "grep -c '^  server' /etc/kubewright/haproxy.cfg"), "2");
    const { value } = await site.json<{ value: string }>("secrets", "get", "kubernetes_master_ip");
    await checkPublished(site, value, WORKER);
    await site.run("plan");
  }

  it("are installed from a bundle, which brings the worker's balancer", async () => {
    const bundle_file = join(site.folder, "bundle.tar");
    const { containerd, runc, cni } = requireLab().components;
    await site.run(
      ...["bundle", "--kubernetes-version", "1.34.3", "--network", "routed", "-o", bundle_file],
      ...["--mirror", FILES_URL, "--registry-mirror", REGISTRY_URL],
      ...["--containerd-version", containerd, "--runc-version", runc, "--cni-version", cni],
    );
    site.setInputs({ install_from: "bundle", bundle_file });
    await site.install();
    await checkBalanced();
  });

  it("are restored from a backup", async () => {
    await site.run("backup", ...archive);
    await site.run("restore", "--yes", ...archive);
    await checkBalanced();
  });

  it("give a worker its balancer back if the new image cannot be had", async () => {
    const { output } = await site.fail("deployments", "update", "-i", "balancer_image=registry.k8s.io/absent:1");
    assert.match(output, /endpoint-unreachable[^]*absent:1/);
    await h.eventually(askAsKubelet);
  });
});
