import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { checkSkew, chooseForUpgrade } from "../../plugin/upkeep/skew.js";
import { upgradeArguments } from "../../plugin/upkeep/kubeadm-upgrade.js";
import { Deployment } from "../plugin/deployment.js";

describe("version skew", () => {
  it("allows a patch, the next minor, and finishing an upgrade", () => {
    assert.doesNotThrow(() => checkSkew("1.33.9", "1.33.10", ["1.33.9"]));
    assert.doesNotThrow(() => checkSkew("1.33.4", "1.34.0", ["1.33.1", "1.33.4"]));
    assert.doesNotThrow(() => checkSkew("1.34.3", "1.34.3", ["1.33.4", "1.34.3"]));
  });

  for (const [what, target, kubelet, message] of [
    ["a skipped minor", "1.36.0", "1.34.3", /skips a minor[^]*Upgrade to 1\.35 first/],
    ["an older minor", "1.33.9", "1.34.3", /cannot go back/],
    ["an older patch", "1.34.2", "1.34.3", /cannot go back/],
    [
      "a new upgrade while nodes lag a minor behind",
      "1.35.0",
      "1.33.4",
      /still run 1\.33\.4[^]*Finish the upgrade to 1\.34\.3/,
    ],
  ] as const) {
    it(`refuses ${what}`, () =>
      assert.throws(() => checkSkew("1.34.3", target, [kubelet]), { code: "version-skew", message }));
  }
});

describe("the machines that an upgrade takes", () => {
  const choose = (stop: "" | "masters" | "canary", done: string[] = [], interrupted = "") => {
    const machines = ["w1", "m1", "w2", "m2", "w3"].map((name) => ({
      name,
      kubelet: done.includes(name) ? "1.34.3" : "1.33.4",
      member: {
        role: name.startsWith("m") ? ("master" as const) : ("worker" as const),
        unfinished: name === interrupted ? "upgrade" : undefined,
      },
    }));
    return chooseForUpgrade(machines, "1.34.3", stop)
      .map(({ name }) => name)
      .join(" ");
  };

  it("are those that lack the version, masters first", () => {
    assert.equal(choose(""), "m1 m2 w1 w2 w3");
    assert.equal(choose("", ["m1", "w2"]), "m2 w1 w3");
  });

  it("end with the masters, or with one canary however often that is asked for", () => {
    assert.equal(choose("masters"), "m1 m2");
    assert.equal(choose("canary"), "m1 m2 w1");
    assert.equal(choose("canary", ["m1", "m2", "w1"]), "");
  });

  it("include one that has the version but was interrupted", () => {
    assert.equal(choose("", ["m1", "m2", "w3"], "w3"), "w3 w1 w2");
    assert.equal(choose("canary", ["m1", "m2", "w3"], "w3"), "w3");
  });
});

describe("kubeadm upgrade", () => {
  it("applies on the first master only", () => {
    const deployment = new Deployment({ master: 2, worker: 1 });
    deployment.record.version = "1.33.4";
    assert.deepEqual(upgradeArguments(deployment.node("m2"), "1.34.3"), [
      "apply",
      "--yes",
      "v1.34.3",
      "--ignore-preflight-errors=CreateJob",
    ]);
    assert.deepEqual(upgradeArguments(deployment.node("w1"), "1.34.3"), ["node"]);
    deployment.record.version = "1.34.3";
    assert.deepEqual(upgradeArguments(deployment.node("m1"), "1.34.3"), ["node"]);
  });

  it("gets the patches and waived checks that the node was made with", () => {
    const kubeadm_config = [
      { kind: "InitConfiguration", patches: { directory: "/etc/init" } },
      {
        kind: "JoinConfiguration",
        patches: { directory: "/etc/join" },
        nodeRegistration: { ignorePreflightErrors: ["Swap"] },
      },
    ];
    const deployment = new Deployment({ master: 2, worker: 0 }, { kubeadm_config, ignore_checks: ["cgroups"] });
    Object.assign(deployment.record, { version: "1.34.3", initOn: "192.0.2.1" });
    const flags = (id: string) => upgradeArguments(deployment.node(id), "1.34.3").slice(1);
    assert.deepEqual(flags("m1"), ["--patches=/etc/init", "--ignore-preflight-errors=SystemVerification"]);
    assert.deepEqual(flags("m2"), ["--patches=/etc/join", "--ignore-preflight-errors=SystemVerification,Swap"]);
  });
});
