import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { describe, it } from "mocha";
import { imageTiming } from "../../plugin/lifecycle/prepare.js";
import { founder, initialise, initScript } from "../../plugin/kubeadm/init.js";
import { parseMachines } from "../../plugin/settings/machine.js";
import { Sandbox } from "../host/fixture.js";
import { Deployment } from "./deployment.js";

describe("the master that runs kubeadm init, when the third is prepared first", () => {
  const choice = (inputs: object): string => {
    const node = new Deployment({ master: 3, worker: 0 }, inputs).node("m3");
    const listed = ["192.0.2.9", "192.0.2.2", "192.0.2.1", "192.0.2.3"];
    node.pool.machines = parseMachines(listed, node.cluster.requested.ssh, "master_hosts");
    return founder(node);
  };

  it("is the one that the endpoint names, by address or host name", () => {
    assert.equal(choice({ control_plane_endpoint: "192.0.2.1:6443" }), "192.0.2.1");
    assert.equal(choice({ control_plane_endpoint: "M1" }), "192.0.2.1");
  });

  it("is the first listed that is no spare, behind any other endpoint", () => {
    assert.equal(choice({ control_plane_endpoint: "api.example" }), "192.0.2.2");
  });

  it("is the third with a virtual IP, which follows it", () => {
    assert.equal(choice({ virtual_ip: "192.0.2.100" }), "192.0.2.3");
  });
});

describe("an install whose endpoint was corrected after kubeadm init failed", () => {
  const rerun = (membership: string) => {
    const deployment = new Deployment({ master: 3, worker: 0 }, { control_plane_endpoint: "192.0.2.2" });
    deployment.record.initOn = "192.0.2.1";
    const node = deployment.node("m1");
    node.host.run = () => Promise.resolve(`${membership}\n`);
    return { deployment, done: initialise(node) };
  };

  it("moves on to the master that it names", async () => {
    const { deployment, done } = rerun("outside");
    await assert.rejects(done, /Waiting for 192.0.2.2/);
    assert.equal(deployment.record.initOn, "192.0.2.2");
  });

  it("stays with a master on which it did finish", async () => {
    const { deployment, done } = rerun("member");
    await done;
    assert.equal(deployment.record.initOn, "192.0.2.1");
  });
});

describe("the phases of kubeadm init", () => {
  const commands = (inputs: object): string[] => {
    const { text } = initScript(new Deployment({ master: 1, worker: 0 }, inputs).node("m1"));
    return (text.match(/^kubeadm .*/gm) ?? []).map((line) => line.replace(/ --config \S+|'/g, "").slice(8));
  };

  it("leave out the add-ons that are turned off", () => {
    const addons = (inputs: object) => commands(inputs).filter((command) => command.includes("phase addon"));
    assert.deepEqual(addons({ kube_proxy: false, network: "none" }), ["init phase addon coredns"]);
    assert.deepEqual(addons({ dns_enabled: false }), ["init phase addon kube-proxy"]);
  });

  it("are kubeadm's to run when the configuration skips some, since a flag would override that", () => {
    const kubeadm_config = [{ kind: "InitConfiguration", skipPhases: ["certs"] }];
    assert.deepEqual(commands({ kubeadm_config }), ["init", "init phase upload-config kubeadm"]);
  });
});

describe("when the machines load their images", () => {
  const turns = (inputs: object, record = {}): string[] => {
    const deployment = new Deployment({ master: 3, worker: 1 }, inputs);
    Object.assign(deployment.record, record);
    return ["m1", "m2", "m3", "w1"].map((name) => imageTiming(deployment.node(name)));
  };
  const [first, later] = ["with-kubeadm", "gently"];

  it("in a new cluster one master goes first, with a virtual IP too", () => {
    assert.deepEqual(turns({ virtual_ip: "192.0.2.100" }), [first, later, later, later]);
    assert.deepEqual(turns({ control_plane_endpoint: "192.0.2.2" }), [later, first, later, later]);
    assert.deepEqual(turns({ virtual_ip: "192.0.2.100" }, { initOn: "192.0.2.3" }), [later, later, first, later]);
  });

  it("in a running one, masters pull before their turn to join, and workers during the join", () => {
    assert.deepEqual(turns({ virtual_ip: "192.0.2.100" }, { initialised: true }), ["now", "now", "now", first]);
  });
});

describe("the first master's keys, which are made beside kubeadm's preflight", () => {
  const box = new Sandbox();
  const run = (preflight: string) => {
    box.write("etc/kubernetes/.keep", "");
    box.program("kubectl", "");
    box.program("kubeadm", `case $3 in preflight) ${preflight} ;; kubeconfig) : >etc/kubernetes/kubelet.conf ;; esac`);
    const { code } = box.attempt(initScript(new Deployment({ master: 1, worker: 0 }).node("m1")));
    const inits = box.calls(/^kubeadm init --config/).length;
    return { code, inits, isNode: existsSync(box.path("etc/kubernetes/kubelet.conf")) };
  };

  it("are there for the init", () => assert.deepEqual(run("true"), { code: 0, inits: 1, isNode: true }));

  it("do not make a node of a machine that fails it", () => {
    assert.deepEqual(run("exit 1"), { code: 1, inits: 0, isNode: false });
  });
});
