/**
 * Needs the makers' files. KUBEWRIGHT_UPSTREAM names a folder that has each pinned download at HOST/PATH, and the images
 * of local-path and metrics-server in the `docker save` archive images/services.tar. MetalLB's objects are the real ones,
 * and its programs are stood in for.
 */
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { packImages } from "../../lab/content/images.js";
import { SERVED } from "../../lab/system/layout.js";
import { SERVICES } from "../../plugin/addons/addons.js";
import { BUSYBOX } from "../../plugin/addons/probe-job.js";
import type { VerifyReport } from "../../plugin/report.js";
import { playMetalLb } from "./metallb-stand-in.js";
import * as h from "../lab/harness/index.js";

const UPSTREAM = process.env.KUBEWRIGHT_UPSTREAM ?? assert.fail("Set KUBEWRIGHT_UPSTREAM to the makers' files.");

const [MASTER, WORKER] = [143, 144];
/** No host is made with this number. */
const ADDRESS = h.addressOf(145);
const load_balancer = { addresses: [ADDRESS] };

const pathOf = (url: string): string => url.replace("https://", "");
const registries = Object.fromEntries(
  ["registry.k8s.io", "docker.io", "quay.io"].map((name) => [name, { mirrors: [h.REGISTRY_URL] }]),
);

const shop = {
  apiVersion: "apps/v1",
  kind: "StatefulSet",
  metadata: { name: "shop" },
  spec: {
    serviceName: "shop",
    selector: { matchLabels: { app: "shop" } },
    template: {
      metadata: { labels: { app: "shop" } },
      spec: {
        terminationGracePeriodSeconds: 1,
        containers: [
          {
            name: "shop",
            image: BUSYBOX,
            command: ["sh", "-c", "echo open >/data/index.html; exec httpd -f -p 8080 -h /data"],
            volumeMounts: [{ name: "data", mountPath: "/data" }],
          },
        ],
      },
    },
    volumeClaimTemplates: [
      {
        metadata: { name: "data" },
        spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
      },
    ],
  },
};

describe("the cluster services, from their makers' files", () => {
  h.useHosts([MASTER, WORKER]);
  const site = new h.Site(
    { masters: [MASTER], workers: [WORKER] },
    {
      registries,
      download_mirror: h.FILES_URL,
      storage: "local-path",
      metrics: true,
    },
  );
  const APPLY = ["apply", "-d", site.deployment, "-i", site.inputsFile];
  const plan = () => site.attempt("plan", ...APPLY.slice(1));
  const objects = (kinds: string) => h.kubectl(MASTER, "get", kinds, "--all-namespaces", "-o", "name");
  async function assertNoDrift(): Promise<void> {
    const { status, output } = await plan();
    assert.equal(status, 0, output);
  }

  before("serve the makers' files", async () => {
    for (const { url } of SERVICES.flatMap((each) => each.downloads!()))
      cpSync(join(UPSTREAM, pathOf(url)), join(SERVED, "www/files", pathOf(url)));
    await h.lab("load", join(UPSTREAM, "images/services.tar"));
    await packImages(SERVED, [{ name: BUSYBOX }]);
  });
  let stopMetalLb = (): Promise<void> => Promise.resolve();
  after(() => stopMetalLb().finally(() => site.dispose()));

  it("are installed, and metrics-server verifies the kubelets", async () => {
    await site.run(...APPLY);
    assert.match(await h.kubectl(MASTER, "top", "node", h.nameOf(WORKER)), /\d+m /);
    const deployment = await h.kubectl(
      MASTER,
      "-n",
      "kube-system",
      "get",
      "deployment",
      "metrics-server",
      "-o",
      "yaml",
    );
    assert.doesNotMatch(deployment, /insecure/);
  });

  it("take a load balancer later, but not on a node's address", async () => {
    site.setInputs({ load_balancer: { addresses: [`${h.addressOf(WORKER)}-${ADDRESS}`] } });
    assert.match((await site.fail(...APPLY)).output, /load_balancer: \S+ overlaps the machine/);
    site.setInputs({ load_balancer });
    stopMetalLb = await playMetalLb(MASTER, ADDRESS);
    assert.match((await site.run(...APPLY)).output, /Verified metallb.* heard \S+ announce it/);
    await assertNoDrift();
  });

  it("are proved by verify, which leaves nothing behind", async () => {
    const { services = [] } = await site.json<VerifyReport>("verify");
    assert.deepEqual(
      services.map(({ name, result }) => `${name} ${result}`),
      ["local-path passed", "metallb passed", "metrics-server passed", "encryption passed"],
    );
    assert.doesNotMatch(await objects("jobs,pvc,services,endpointslices"), /kubewright-verify/);
    assert.equal(await objects("pv"), "");
    for (const host of [MASTER, WORKER]) assert.equal(await h.on(host, "find /opt -name 'pvc-*'"), "");
  });

  it("bind a claim that names no class, and name its volume before a scale-in", async () => {
    await h.kubectlApply(MASTER, shop);
    await h.kubectl(MASTER, "rollout", "status", "statefulset/shop", "--timeout=180s");
    const { output } = await site.fail("scale", "workers", "-1");
    assert.match(output, /loses these local volumes: default\/data-shop-0 \(1Gi\)/);
    assert.doesNotMatch(output, /emptyDir/);
  });

  it("fail verify when one is broken, and pass it when all addresses are in use", async () => {
    await h.kubectl(MASTER, "create", "service", "loadbalancer", "shop", "--tcp=80:8080");
    await h.kubectl(MASTER, "wait", "service/shop", "--for=jsonpath={.status.loadBalancer.ingress}");
    await h.kubectl(MASTER, "-n", "local-path-storage", "scale", "deployment/local-path-provisioner", "--replicas=0");
    const { status, output } = await site.attempt("verify");
    assert.equal(status, 2, output);
    assert.match(output, /local-path does not work\.\s+A claim of the class local-path is not bound/);
    assert.match(output, /metallb +passed +Every address is in use/);
  });

  it("are removed once that is agreed to, and the kubelets still serve", async () => {
    await stopMetalLb();
    site.setInputs({ storage: undefined, metrics: undefined, load_balancer: undefined });
    const { output } = await site.fail(...APPLY);
    assert.match(output, /lose their provisioner: default\/data-shop-0/);
    assert.match(output, /no longer answer at their addresses: default\/shop/);
    await site.run(...APPLY, "--yes");
    const kinds = "namespaces,crd,apiservices,deployments,clusterroles,storageclasses,configmaps";
    await h.eventually(
      async () => assert.doesNotMatch(await objects(kinds), /local-path|metallb|metrics|kubelet-names/),
      90,
    );
    assert.equal(await h.kubectl(MASTER, "exec", "shop-0", "--", "cat", "/data/index.html"), "open");
    assert.equal(await h.on(MASTER, "find /etc/systemd /usr/local/sbin -name '*approver*'"), "");
    await assertNoDrift();
  });
});
