import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { describe, it } from "mocha";
import type { KubeObject } from "../../plugin/kubernetes/objects.js";
import { admissionObjects } from "../../plugin/networks/admission.js";
import { adaptCalico, calico } from "../../plugin/networks/calico.js";
import { adaptController, adaptFlannel, flannel } from "../../plugin/networks/flannel.js";
import type { PodTemplate } from "../../plugin/networks/pinned-objects.js";
import { fitNetworkTo, networkObjects } from "../../plugin/networks/setup.js";
import { valueAt } from "../../plugin/settings/kubeadm-documents.js";
import { Api } from "../addons/api.js";
import { settingsWith } from "../plugin/settings.js";
import { ScriptedCluster } from "../verify/scripted.js";
import { type StandIn, standIn } from "./stand-ins.js";

const [V4, V6] = ["10.244.0.0/16", "fd00:244::/56"];
const IPV6_ONLY = { pod_cidr: V6, service_cidr: "fd00:96::/112" };

const ADAPT = {
  flannel: adaptFlannel,
  controller: adaptController,
  calico: (manifest, settings) => adaptCalico(manifest, settings, ["eth0"]),
} satisfies Record<StandIn, typeof adaptFlannel>;

const adapted = (name: StandIn, inputs: object = {}, renamed?: string): KubeObject[] =>
  ADAPT[name](standIn(name, renamed), settingsWith({ network: name === "calico" ? name : "flannel", ...inputs }));
const ofKind = (objects: KubeObject[], wanted: string): KubeObject => objects.find(({ kind }) => kind === wanted)!;
const podIn = (objects: KubeObject[]) => valueAt(ofKind(objects, "DaemonSet"), "spec.template") as PodTemplate;
const dataIn = (objects: KubeObject[]) => ofKind(objects, "ConfigMap").data as Record<string, string>;
const imagesIn = (objects: KubeObject[]): string[] =>
  [...new Set([...JSON.stringify(objects).matchAll(/"image":"([^"]+)"/g)].map(([, image]) => image))].sort();

describe("a network from its maker's files", () => {
  const REFUSED: [object, RegExp][] = [
    [{ network: "flannel", kube_proxy: false }, /kube_proxy: is needed by the flannel network/],
    [{ network: "calico", kube_proxy: false }, /kube_proxy: is needed by the calico network/],
    [{ network: "flannel", flannel: { backend: "udp" } }, /flannel.*backend/],
    [{ network: "calico", calico: { registry: "https://example.org/" } }, /calico\.registry: must be like/],
    [{ network: "calico", calico: { mtu: 100000 } }, /calico\.mtu: must be 65000 or less/],
    [{ network: "cilium", pod_cidr: [V4, V6], cilium: { mtu: 1200 } }, /cilium: mtu must be 1280 or more for IPv6/],
    [{ network: "cilium", cilium: { values: { ipam: { mode: "eni" } } } }, /leave out ipam\.mode.*pod_cidr/],
    [{ network: "cilium", cilium: { values: { ipv6: null } } }, /leave out ipv6\.enabled/],
    [{ network: "cilium", cilium: { values: { kubeProxyReplacement: true } } }, /follows from kube_proxy/],
  ];
  for (const [inputs, message] of REFUSED) {
    it(`refuses ${JSON.stringify(inputs)}`, () =>
      assert.rejects(networkObjects(new Api(inputs).cluster()), { code: "bad-setting", message }));
  }

  const NEEDED: Record<StandIn, string[]> = {
    flannel: [
      "Namespace",
      "kube-flannel-cfg",
      "net-conf.json",
      "Network",
      "Backend",
      "kube-flannel-ds",
      "template",
      "command",
      "readinessProbe",
      "app",
      "cni-plugin",
    ],
    controller: ["DaemonSet", "args", "app", "policies:0"],
    calico: [
      "veth_mtu",
      "cni_network_config",
      "calico-ipam",
      "IP",
      "FELIX_IPV6SUPPORT",
      "k8s-app",
      "ENABLED_CONTROLLERS",
      "cni:0",
    ],
  };
  for (const [name, words] of Object.entries(NEEDED) as [StandIn, string[]][]) {
    it(`is an error if the manifest of ${name} lacks anything that must be adapted`, () => {
      for (const word of words) {
        const message = /maker\.example.*it has no .*, which kubewright must adapt/;
        assert.throws(() => adapted(name, {}, word), { code: "bad-manifest", message }, word);
      }
    });
  }

  it("is an error if the manifest has an image that no bundle would hold", () => {
    const manifest = standIn("flannel");
    podIn(manifest.objects).spec.containers.push({ name: "new", image: "maker/new:0" });
    assert.throws(() => adaptFlannel(manifest, settingsWith()), /known image in the container new/);
  });

  it("runs exactly the images that it lists, from the registry that is given", () => {
    const registry = "registry.example.org:5000/mirror";
    for (const inputs of [{}, { flannel: { registry }, calico: { registry } }]) {
      const settings = settingsWith(inputs);
      const both = [...adapted("flannel", inputs), ...adapted("controller", inputs)];
      assert.deepEqual(imagesIn(both), flannel.images!(settings).sort());
      assert.deepEqual(imagesIn(adapted("calico", inputs)), calico.images!(settings).sort());
    }
    assert.equal(flannel.images!(settingsWith({ flannel: { registry } }))[0], `${registry}/flannel:v0.28.9`);
  });

  it("restarts its pods for a new MTU", () => {
    for (const name of ["flannel", "calico"] as const) {
      const annotations = (options: object) => podIn(adapted(name, { [name]: options })).metadata.annotations;
      assert.deepEqual(annotations({}), annotations({}));
      assert.notDeepEqual(annotations({}), annotations({ mtu: 1400 }));
    }
  });
});

describe("Flannel", () => {
  const config = (inputs: object): unknown => JSON.parse(dataIn(adapted("flannel", inputs))["net-conf.json"]);

  it("moves to kube-system, with its account's binding", () => {
    assert.doesNotMatch(JSON.stringify(adapted("flannel")), /"namespace":"kube-flannel"|"Namespace"/);
  });

  it("gets the ranges and the link's MTU, and keeps the maker's other settings", () => {
    const Backend = { Type: "vxlan" };
    const ipv6 = { EnableIPv6: true, IPv6Network: V6 };
    assert.deepEqual(config({ pod_cidr: V4, flannel: { mtu: 1400 } }), {
      Network: V4,
      Other: 1,
      Backend: { ...Backend, MTU: 1450 },
    });
    assert.deepEqual(config({ pod_cidr: [V4, V6] }), { Network: V4, Other: 1, Backend, ...ipv6 });
    assert.deepEqual(config(IPV6_ONLY), { EnableIPv4: false, Other: 1, Backend, ...ipv6 });
  });

  it("uses both addresses of its node, whichever comes first", () => {
    for (const [pod_cidr, NODE_ADDRESSES] of [
      [[V4, V6], "192.0.2.1,2001:db8::1"],
      [[V6, V4], "2001:db8::1,192.0.2.1"],
    ] as const) {
      const [{ command = [], args = [] }] = podIn(adapted("flannel", { pod_cidr })).spec.containers;
      const said = execFileSync(command[0], [...command.slice(1), ...args], {
        env: { ...process.env, NODE_ADDRESSES },
      });
      assert.equal(String(said), "--own --iface=192.0.2.1 --public-ipv6=2001:db8::1\n");
    }
  });

  it("has its policy controller fail closed, and start only where the kernel takes its rules", () => {
    const { containers, initContainers = [] } = podIn(adapted("controller")).spec;
    assert.ok(containers[0].args?.includes("--fail-open=false"));
    const check = (nft: string) => spawnSync("sh", ["-c", `nft() { ${nft}; }; ${initContainers[0].command?.[2]}`]);
    assert.deepEqual([check("true").status, check("false").status], [0, 1]);
    assert.match(String(check("false").stdout), /no nft_queue.*flannel\.network_policy/);
  });

  it("has the API server warn of policies only when the controller is off, whatever its registry is called", () => {
    const admission = (options: object): string => {
      const inputs = { flannel: options };
      const objects = [...adapted("flannel", inputs), ...("network_policy" in options ? [] : adapted("controller"))];
      return JSON.stringify(admissionObjects(flannel, objects, settingsWith(inputs)));
    };
    assert.equal(admission({}), "[]");
    assert.match(admission({ network_policy: false, registry: "example.org/calico" }), /has no effect.*"Warn"/);
  });

  it("needs neither the controller's files nor nft_queue when the controller is off", () => {
    const off = settingsWith({ flannel: { network_policy: false } });
    const asked = (settings: typeof off) =>
      JSON.stringify([flannel.downloads!(settings), flannel.images!(settings), flannel.needs!(settings, "worker")]);
    assert.equal(asked(settingsWith()).match(/policies\/v|policies:v|nft_queue/g)?.length, 3);
    assert.doesNotMatch(asked(off), /policies|nft_queue/);
  });
});

describe("Calico", () => {
  const variablesIn = (objects: KubeObject[]): Record<string, string | undefined> =>
    Object.fromEntries(podIn(objects).spec.containers[0].env!.map(({ name, value }) => [name, value]));

  it("gets a pool and an address for each family of pod_cidr, and for no other", () => {
    const summary = (inputs: object): unknown[] => {
      const objects = adapted("calico", inputs);
      const { IP, IP6, CALICO_IPV4POOL_CIDR, CALICO_IPV6POOL_CIDR, FELIX_IPV6SUPPORT } = variablesIn(objects);
      const cni: unknown = JSON.parse(dataIn(objects).cni_network_config.replace("__MTU__", "0"));
      const assigns = [valueAt(cni, "ipam.assign_ipv4"), valueAt(cni, "ipam.assign_ipv6")];
      return [IP, IP6, CALICO_IPV4POOL_CIDR, CALICO_IPV6POOL_CIDR, FELIX_IPV6SUPPORT, ...assigns];
    };
    assert.deepEqual(summary({ pod_cidr: V4 }), ["autodetect", undefined, V4, "none", "false", "true", "false"]);
    assert.deepEqual(summary({ pod_cidr: [V4, V6] }), ["autodetect", "autodetect", V4, V6, "true", "true", "true"]);
    assert.deepEqual(summary(IPV6_ONLY), ["none", "autodetect", "none", V6, "true", "false", "true"]);
  });

  it("takes its MTU from the nodes' interfaces too, if their names are unusual", () => {
    const pattern = (...interfaces: string[]) =>
      variablesIn(adaptCalico(standIn("calico"), settingsWith(), interfaces)).FELIX_MTUIFACEPATTERN;
    assert.equal(pattern("eth0", "ens3"), undefined);
    const names = ["eth1", "wg0", "bond0.12", "wg01", "vxlan.calico"];
    const matched = names.filter((name) => new RegExp(pattern("wg0", "bond0.12", "eth0")!).test(name));
    assert.deepEqual(matched, ["eth1", "wg0", "bond0.12"]);
  });

  it("leaves the machine's own CNI plugins as they are", () => {
    const [skipped] = podIn(adapted("calico")).spec.initContainers![0]!.env!;
    assert.match(`${skipped!.name}=${skipped!.value}`, /^SKIP_CNI_BINARIES=.*host-local,loopback,portmap/);
  });

  it("learns of the unusual interface of a node that joins later, once", async () => {
    const changes = async (name: string, running: string): Promise<string[]> => {
      const scripted = new ScriptedCluster({ master: 1, worker: 1 }, { network: "calico" });
      scripted.deployment.record.machines.host_w1.interface = name;
      scripted.rules["look at Calico"] = () => running;
      await fitNetworkTo(scripted.node("w1", { workflow: "scale" }));
      return scripted.steps.map(
        ({ step, script }) => /set env.*eth\|wlan\|wwan\)\.\*\)(.*)'/.exec(script)?.[1] ?? step,
      );
    };
    assert.deepEqual(await changes("eth0", ""), []);
    assert.deepEqual(await changes("wg0", "^(eth.*)|^tun0$"), ["look at Calico", "|^tun0$|^wg0$"]);
    assert.deepEqual(await changes("wg0", "^(eth.*)|^tun0$|^wg0$"), ["look at Calico"]);
  });
});
