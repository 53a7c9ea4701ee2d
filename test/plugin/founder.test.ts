import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { founder, initialise, initScript } from "../../plugin/kubeadm/init.js";
import { parseMachines } from "../../plugin/ssh/machine.js";
import { Deployment } from "./deployment.js";

describe("the master that runs kubeadm init, when the third is prepared first", () => {
  const choice = (inputs: object): string => {
    const place = new Deployment({ master: 3, worker: 0 }, inputs).place("m3");
    const listed = ["192.0.2.9", "192.0.2.2", "192.0.2.1", "192.0.2.3"];
    place.pool.machines = parseMachines(listed, place.cluster.requested.ssh, "master_hosts");
    return founder(place);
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
    const place = deployment.place("m1");
    place.host.run = () => Promise.resolve(`${membership}\n`);
    return { deployment, done: initialise(place) };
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
    const { text } = initScript(new Deployment({ master: 1, worker: 0 }, inputs).place("m1"));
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
