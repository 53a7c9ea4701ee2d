import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { inherit, type Origin } from "../../plugin/adopt/inherit.js";
import { inheritanceObject, parseStored } from "../../plugin/adopt/stored.js";
import { emptyRecord } from "../../plugin/cluster/record.js";
import { clusterConfiguration } from "../../plugin/kubeadm/config.js";
import { settingsWith } from "../plugin/settings.js";

const config = {
  apiVersion: "kubeadm.k8s.io/v1beta4",
  kind: "ClusterConfiguration",
  kubernetesVersion: "v1.33.4",
  controlPlaneEndpoint: "10.0.0.10:6443",
  networking: { serviceSubnet: "10.96.0.0/12", dnsDomain: "corp.local" },
};

function from(changes: object, origin: Partial<Origin> = {}, inputs: object = {}) {
  const found = inherit(
    [{ ...config, ...changes }],
    { network: "none", keepsVirtualIp: false, ...origin },
    settingsWith(inputs),
  );
  return { frozen: undefined, version: undefined, ...found };
}

describe("the settings of an adopted cluster", () => {
  it("are the cluster's, whatever the inputs say", () => {
    const networking = { ...config.networking, podSubnet: "172.28.0.0/16" };
    assert.deepEqual(from({ networking }, {}, { virtual_ip: "10.0.0.99" }), {
      version: "1.33.4",
      problems: [],
      frozen: {
        pod_cidr: "172.28.0.0/16",
        service_cidr: "10.96.0.0/12",
        dns_domain: "corp.local",
        network: "none",
        virtual_ip: "",
        control_plane_endpoint: "10.0.0.10:6443",
      },
    });
  });

  it("have both ranges of a dual-stack cluster", () => {
    const networking = { ...config.networking, podSubnet: "10.244.0.0/16,FD00:0::/56" };
    const { frozen, problems } = from({ networking });
    assert.deepEqual([frozen?.pod_cidr, problems], ["10.244.0.0/16,fd00::/56", []]);
  });

  it("have a virtual IP only where our keepalived holds it", () => {
    const { frozen } = from({}, { keepsVirtualIp: true });
    assert.deepEqual([frozen?.virtual_ip, frozen?.control_plane_endpoint], ["10.0.0.10", ""]);
  });

  it("keep the inputs' spelling of the same endpoint", () => {
    assert.equal(from({}, {}, { control_plane_endpoint: "10.0.0.10" }).frozen?.control_plane_endpoint, "10.0.0.10");
  });

  it("do not give a podSubnet to a cluster whose network does without", () => {
    const record = { ...emptyRecord(), inherited: [config] };
    assert.deepEqual(clusterConfiguration({ settings: settingsWith(), record }).networking, config.networking);
  });

  it("are refused where kubewright could not keep them", () => {
    const said = (...words: Parameters<typeof from>): string => from(...words).problems.join();
    assert.match(said({ kubernetesVersion: "v1.30.9" }), /1\.31 or later/);
    assert.match(said({ etcd: { external: { endpoints: ["https://e:2379"] } } }), /describe it in external_etcd/);
    assert.match(said({}, {}, { external_etcd: { endpoints: ["https://e:2379"] } }), /remove external_etcd/);
    assert.match(said({}, { network: "manifest" }), /network_manifest/);
    assert.match(said({ kind: "Other" }), /no ClusterConfiguration/);
  });

  it("reach the next operator through the cluster, in a known format only", () => {
    const kept = inheritanceObject([config]);
    assert.deepEqual(parseStored([kept]).inherited, [config]);
    assert.throws(() => parseStored([{ ...kept, data: { format: "2" } }]), { code: "record-too-new" });
  });
});
