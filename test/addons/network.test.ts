import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { planSet } from "../../plugin/kubernetes/applied/drift.js";
import { containersOf, type KubeObject } from "../../plugin/kubernetes/objects.js";
import { admissionObjects } from "../../plugin/networks/admission.js";
import { applyNetwork, networkObjects, networkSet } from "../../plugin/networks/setup.js";
import { checkPodRange } from "../../plugin/networks/pod-range.js";
import { weaveObjects, runningWeaveIn } from "../../plugin/networks/weave.js";
import { contextWith } from "../host/fixture.js";
import { settingsWith } from "../plugin/settings.js";
import { Api, object } from "./api.js";
import { networkOf } from "../../plugin/networks/networks.js";

const flannel = (Network: string): KubeObject =>
  object("ConfigMap", "kube-flannel-cfg", "kube-flannel", { data: { "net-conf.json": JSON.stringify({ Network }) } });
const daemonSet = (container: object): KubeObject =>
  object("DaemonSet", "agent", "kube-system", { spec: { template: { spec: { containers: [container] } } } });

describe("a network", () => {
  const REFUSED: [object, RegExp][] = [
    [{ network: "waeve" }, /no network "waeve"[^]*weave, routed/],
    [{ pod_cidr: "fd00::/48" }, /pod_cidr: must be IPv4/],
    [{ network: "routed", kube_proxy: false }, /kube_proxy: is needed by the routed network/],
    [{ network: "manifest" }, /network_manifest: needs exactly one/],
    [{ network: "routed", weave: { mtu: 1 } }, /weave\.mtu: must be a whole number, 576 or more/],
  ];
  for (const [inputs, message] of REFUSED) {
    it(`refuses ${JSON.stringify(inputs)}`, () =>
      assert.rejects(networkObjects(new Api(inputs).cluster()), { code: "bad-setting", message }));
  }
});

describe("Weave's password", () => {
  const apply = async (api: Api, secrets = {}) => {
    const cluster = api.cluster(contextWith(secrets));
    const set = await networkSet(cluster);
    await applyNetwork(cluster, set);
    return { ...runningWeaveIn([...api.objects.values()]), restarted: Boolean(set.losses) };
  };
  const withoutPassword = (api: Api): Api => {
    const annotations = { "kubewright.io/set": "network" };
    const objects = weaveObjects(settingsWith(), "legacy");
    api.add(...objects.map((each) => ({ ...each, metadata: { ...each.metadata, annotations } })));
    return api;
  };

  it("is generated for each new cluster, and is in no plan", async () => {
    const api = new Api();
    const plan = await planSet(api.cluster(), await networkSet(api.cluster()));
    const [one, other] = [await apply(api), await apply(new Api())];
    assert.match(one.password ?? "", /^[\w-]{43}$/);
    assert.notEqual(one.password, other.password);
    assert.deepEqual([one.open, one.restarted], [false, false]);
    assert.ok(plan.changes.includes("create Secret kube-system/weave-net"));
  });

  it("is kept by another state, as after an adopt or a restore", async () => {
    const [first, second] = [new Api(), new Api()];
    const { password } = await apply(first);
    second.add(...first.objects.values());
    assert.deepEqual((await planSet(second.cluster(), await networkSet(second.cluster()))).changes, []);
    assert.equal((await apply(second)).password, password);
  });

  it("is not forced on a mesh that runs without one, which keeps its iptables backend too", async () => {
    const running = await apply(withoutPassword(new Api()));
    assert.deepEqual(running, { open: true, password: undefined, backend: "legacy", restarted: false });
  });

  it("is the user's if one is named, and then all routers restart together", async () => {
    const api = withoutPassword(new Api({ weave: { password_secret: "mesh" } }));
    const running = await apply(api, { mesh: "mine" });
    assert.deepEqual([running.password, running.restarted], ["mine", true]);
    assert.equal((await apply(api, { mesh: "mine" })).restarted, false);
  });
});

describe("Weave's policy controller", () => {
  it("lets multicast past the policies only on request", () => {
    const command = (weave: object) =>
      JSON.stringify(containersOf(weaveObjects(settingsWith({ weave }), "nft").at(-1)).at(-1));
    assert.match(command({}), /--allow-mcast=false/);
    assert.match(command({ multicast: true }), /--allow-mcast=true/);
  });
});

describe("a NetworkPolicy", () => {
  const actions = (inputs: object, objects: KubeObject[] = []): string[] =>
    admissionObjects(networkOf({ network: "weave", ...inputs }), objects, settingsWith()).flatMap(
      ({ spec }) => (spec as { validationActions?: string[] }).validationActions ?? [],
    );
  const onWeave = (weave: object) => actions({}, weaveObjects(settingsWith({ weave }), "nft"));

  it("is checked on Weave", () => {
    assert.deepEqual(onWeave({}), ["Deny"]);
    assert.deepEqual(actions({ network: "manifest" }, [daemonSet({ image: "x/weave-npc:2" })]), ["Deny", "Warn"]);
    assert.deepEqual(onWeave({ multicast: true }), ["Deny", "Warn"]);
  });

  it("gets a warning on a network that enforces none", () => {
    assert.deepEqual(actions({ network: "routed" }), ["Warn"]);
    assert.deepEqual(actions({ network: "manifest" }, [daemonSet({ image: "x/weave-kube:2" })]), ["Warn"]);
    assert.deepEqual(onWeave({ network_policy: false }), ["Warn"]);
    assert.deepEqual(actions({ network: "manifest" }, [flannel("10.244.0.0/16")]), ["Warn"]);
  });

  it("is left to a network that may enforce it", () => {
    const canal = [flannel("10.244.0.0/16"), daemonSet({ image: "docker.io/calico/node" })];
    assert.deepEqual([actions({ network: "manifest" }, canal), actions({ network: "none" })], [[], []]);
  });
});

describe("the pod range of a network's manifest", () => {
  const operator = { apiVersion: "operator.tigera.io/v1" };
  const manifests: Record<string, (cidr: string) => KubeObject> = {
    Flannel: flannel,
    Calico: (value) => daemonSet({ env: [{ name: "CALICO_IPV4POOL_CIDR", value }] }),
    "Calico's operator": (cidr) =>
      object("Installation", "default", "", { ...operator, spec: { calicoNetwork: { ipPools: [{ cidr }] } } }),
    Cilium: (cidr) =>
      object("ConfigMap", "cilium-config", "", { data: { ipam: "cluster-pool", "cluster-pool-ipv4-cidr": cidr } }),
    Weave: (value) => daemonSet({ image: "x/weave-kube:2", env: [{ name: "IPALLOC_RANGE", value }] }),
  };
  const check = (given: KubeObject, running = false) => checkPodRange([given], "10.32.0.0/12", { running });

  for (const [name, manifest] of Object.entries(manifests)) {
    it(`must fit pod_cidr for ${name}`, () => {
      check(manifest("10.32.0.0/12"));
      assert.throws(() => check(manifest("10.244.0.0/16")), { code: "pod-range-differs", message: /10.244.0.0\/16/ });
    });
  }

  it("may be a part of pod_cidr for Calico, but not for Flannel", () => {
    check(manifests.Calico!("10.33.0.0/16"));
    assert.throws(() => check(flannel("10.33.0.0/16")), { code: "pod-range-differs" });
  });

  it("does not stop the updates of a Cilium that runs with another", () => {
    check(manifests.Cilium!("10.0.0.0/8"), true);
    assert.throws(() => check(flannel("10.244.0.0/16"), true), { code: "pod-range-differs" });
  });

  it("is checked with the settings, before any machine is asked, like a manifest without objects", async () => {
    const api = new Api({ network: "manifest", network_manifest: { secret: "cni" } });
    api.broken = /./;
    const read = (cni: string) => networkObjects(api.cluster(contextWith({ cni })));
    await assert.rejects(read(JSON.stringify(flannel("10.244.0.0/16"))), { code: "pod-range-differs" });
    await assert.rejects(read("\n"), /holds no objects/);
  });
});
