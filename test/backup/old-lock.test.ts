import assert from "node:assert/strict";
import { withOldLock } from "../../plugin/restore/old-lock.js";
import type { Inspection } from "../../plugin/restore/inspect.js";
import type { RestoreSurvey } from "../../plugin/restore/survey.js";
import { takenLease } from "../../plugin/kubernetes/lease.js";
import { emptyRecord } from "../../plugin/cluster/record.js";
import { ScriptedCluster } from "../leave/scripted-cluster.js";

const NOW = 1_900_000_000;

describe("the lock of the cluster that a restore replaces", () => {
  let scripted: ScriptedCluster;
  let restored: boolean;
  beforeEach(() => ([scripted, restored] = [new ScriptedCluster({ master: 1, worker: 0 }), false]));

  function leaseFrom(secondsAgo: number): void {
    const holder = { execution: "theirs", identity: "upgrade by ada", changes: true };
    const lease = JSON.stringify(takenLease(undefined, holder, (NOW - secondsAgo) * 1000));
    scripted.answer(/read the cluster's lock/, () =>
      scripted.apiDown && scripted.calls.at(-1)!.script.includes("kubectl")
        ? { code: 1, stderr: "Unable to connect to the server" }
        : { stdout: `${NOW}\n${lease}\n${lease}\n` },
    );
  }

  async function restore(state: "new" | "installed" | "half restored", work = async () => undefined): Promise<void> {
    const { record } = scripted.deployment;
    const inspection = { marker: { cluster: "c-ours" }, membership: "member" } as Inspection;
    const survey = {
      record: structuredClone(record),
      inspections: new Map([["192.0.2.1", inspection]]),
      oldMasters: { running: [], unreachable: [] },
    } as unknown as RestoreSurvey;
    if (state === "half restored") Object.assign(record, { restore: { pending: ["host_m1"] } });
    const { cluster } = scripted.node("m1", "restore");
    if (state === "new") await cluster.change((latest) => Object.assign(latest, emptyRecord()));
    await withOldLock(cluster, survey, () => ((restored = true), work()));
  }

  for (const state of ["new", "installed", "half restored"] as const) {
    for (const apiDown of [false, true]) {
      it(`stops a deployment that is ${state} while another operator has it${apiDown ? ", with no API" : ""}`, async () => {
        scripted.apiDown = apiDown;
        leaseFrom(5);
        await assert.rejects(restore(state), { code: "cluster-locked", message: /upgrade by ada/ });
        assert.equal(restored, false);
      });
    }
  }

  it("is taken by a new deployment once it is free", async () => {
    leaseFrom(3600);
    await restore("new");
    assert.deepEqual(scripted.steps(/ lock the cluster/), ["192.0.2.1 lock the cluster"]);
    assert.equal(restored, true);
  });

  it("is not taken by a deployment whose state is out of date", async () => {
    leaseFrom(3600);
    await assert.rejects(restore("installed"), { code: "state-outdated" });
  });

  it("is given back when the restore fails before it has reset anything", async () => {
    leaseFrom(3600);
    await assert.rejects(
      restore("new", () => Promise.reject(new Error("the disk is full"))),
      /disk is full/,
    );
    assert.equal(scripted.calls.at(-1)?.step, "192.0.2.1 unlock the cluster");
  });
});
