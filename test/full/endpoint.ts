/** Checks that the tests of a moving endpoint share. */
import assert from "node:assert/strict";
import * as h from "../lab/harness/index.js";

export const kubeletServer = (host: number): Promise<string> =>
  h.on(host, "sed -n 's/^ *server: //p' /etc/kubernetes/kubelet.conf");

/** Starts a user's pod on the worker. The function that it returns fails if that pod's process has been replaced. */
export async function startSleeper(master: number, worker: number): Promise<() => Promise<void>> {
  await h.kubectl(master, "run", "sleeper", "--image", h.BUSYBOX_IMAGE, "--", "sleep", "86400");
  const find = () => h.on(worker, "pgrep -fx 'sleep 86400'");
  const first = await h.eventually(find);
  return async () => assert.equal(await find(), first);
}

/** The secrets and the join's ConfigMap name that address, and the stored kubeconfig works from the host. */
export async function checkPublished(site: h.Site, address: string, from: number, port = 6443): Promise<void> {
  const secret = async (name: string) => (await site.json<{ value: string }>("secrets", "get", name)).value;
  const kubeconfig = await secret("kubeconfig");
  assert.deepEqual(
    [await secret("kubernetes_master_ip"), await secret("kubernetes_master_port")],
    [address, `${port}`],
  );
  const server = `server: https://${address}:${port}`;
  assert.ok(kubeconfig.includes(server), server);
  const ask = `echo ${Buffer.from(kubeconfig).toString("base64")} | base64 -d >/run/test.conf
    kubectl --kubeconfig /run/test.conf -n kube-public get configmap cluster-info -o 'jsonpath={.data.kubeconfig}'`;
  assert.ok((await h.on(from, ask)).includes(server), server);
}
