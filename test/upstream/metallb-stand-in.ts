/** Plays MetalLB's controller and speaker for a pool of one address, which the master answers for. */
import { setTimeout as sleep } from "node:timers/promises";
import { packImages } from "../../lab/content/images.js";
import { SERVED } from "../../lab/system/layout.js";
import { metalLb } from "../../plugin/addons/metallb.js";
import * as h from "../lab/harness/index.js";

const namespace = "metallb-system";
const HEALTH = "mkdir /dev/shm/www; cd /dev/shm/www; touch healthz readyz; exec httpd -f -p 17472";

interface Item {
  kind: string;
  metadata: { name: string; namespace: string; uid: string };
  spec: { type?: string; loadBalancerClass?: string };
  status: { loadBalancer?: { ingress?: unknown[] } };
}

async function reconcile(master: number, address: string): Promise<void> {
  const { items } = await h.kubectlJson<{ items: Item[] }>(master, "get", "deployments,services,secrets", "-A");
  const find = (name: string) =>
    items.find(({ metadata }) => metadata.namespace === namespace && metadata.name === name);
  const uid = find("controller")?.metadata.uid;
  if (!uid) return;
  const ownerReferences = [{ apiVersion: "apps/v1", kind: "Deployment", name: "controller", uid }];
  const create = (apiVersion: string, kind: string, name: string) =>
    h.kubectlApply(master, { apiVersion, kind, metadata: { name, namespace, ownerReferences } });
  const setStatus = (within: string, object: string, status: object) =>
    h.kubectl(
      master,
      "-n",
      within,
      "patch",
      object,
      "--subresource=status",
      "--type=merge",
      "-p",
      JSON.stringify({ status }),
    );
  if (!find("memberlist")) await create("v1", "Secret", "memberlist");

  const balanced = items.filter(({ spec }) => spec?.type === "LoadBalancer");
  const waiting = balanced.find(({ status }) => !status.loadBalancer?.ingress)?.metadata;
  if (!waiting) return;
  if (balanced.some(({ status }) => status.loadBalancer?.ingress)) {
    const { name, namespace } = waiting;
    const event = {
      apiVersion: "v1",
      kind: "Event",
      type: "Warning",
      message: "Failed to allocate IP: no available IPs",
    };
    await h.kubectlApply(master, { ...event, metadata: { name, namespace }, involvedObject: { name, namespace } });
    return;
  }
  await create("metallb.io/v1beta1", "ServiceL2Status", waiting.name);
  const announcement = { node: h.nameOf(master), serviceName: waiting.name, serviceNamespace: waiting.namespace };
  await setStatus(namespace, `servicel2status/${waiting.name}`, announcement);
  const service = `service/${waiting.name}`;
  await h.kubectl(master, "-n", waiting.namespace, "annotate", service, "metallb.io/ip-allocated-from-pool=kubewright");
  await setStatus(waiting.namespace, service, { loadBalancer: { ingress: [{ ip: address }] } });
}

/** Returns the function that ends it. */
export async function playMetalLb(master: number, address: string): Promise<() => Promise<void>> {
  const names = metalLb.images().filter((name) => name.includes("metallb"));
  await packImages(
    SERVED,
    names.map((name) => ({ name, config: { Entrypoint: ["sh", "-c", HEALTH, "stand-in"] } })),
  );
  await h.on(master, `ip address replace ${address}/32 dev lo`);
  let isOver = false;
  const playing = (async () => {
    while (!isOver) {
      // An object may go between two steps. The next round looks again.
      await reconcile(master, address).catch((error: unknown) => console.log(String(error)));
      await sleep(3000);
    }
  })();
  return () => ((isOver = true), playing);
}
