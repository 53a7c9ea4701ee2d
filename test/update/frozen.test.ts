import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { emptyRecord, frozenOf } from "../../plugin/cluster/record.js";
import { checkFrozenUnchanged } from "../../plugin/update/cluster.js";
import { settingsWith } from "../plugin/settings.js";

describe("an input that is fixed at install", () => {
  const installed = settingsWith({ pod_cidr: "10.244.0.0/16" });
  const record = { ...emptyRecord(), frozen: frozenOf(installed), frozenExact: true };
  const requested = settingsWith({ pod_cidr: "172.30.0.0/16", dns_domain: "example.org" });

  it("is refused by an update, which names each value that the cluster has", () => {
    assert.throws(() => checkFrozenUnchanged({ record, requested }), {
      code: "frozen-setting",
      message: /^pod_cidr cannot change.*"10\.244\.0\.0\/16"\.\ndns_domain cannot change.*"cluster\.local"/,
    });
  });

  it("passes when it is unchanged, before the install, and on a cluster that plain kubeadm made", () => {
    assert.doesNotThrow(() => checkFrozenUnchanged({ record, requested: installed }));
    assert.doesNotThrow(() => checkFrozenUnchanged({ record: emptyRecord(), requested }));
    assert.doesNotThrow(() => checkFrozenUnchanged({ record: { ...record, inherited: [] }, requested }));
  });
});
