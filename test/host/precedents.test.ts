import assert from "node:assert/strict";
import { describe, it } from "mocha";
import type { Finding } from "../../plugin/host/checks/finding.js";
import { Precedents, type Verdict } from "../../plugin/host/checks/precedents.js";
import type { Host } from "../../plugin/ssh/host.js";
import { sh } from "../../plugin/ssh/shell.js";

const url = "https://packages.example/deb/";
const PASSED: Verdict = { findings: [], evidence: [{ url: `${url}InRelease`, sha256: "0".repeat(64) }] };
const fault: Finding = { check: "packages", message: "It cannot be read.", advice: "" };

interface Machine {
  kind?: string;
  differs?: boolean;
  verdict?: Verdict | Error;
}

/** The machines that did the whole check, and what each was told. */
async function judge(...machines: Machine[]): Promise<{ whole: number[]; told: unknown[] }> {
  const precedents = new Precedents();
  const whole: number[] = [];
  const told = machines.map(({ kind = "debian", differs, verdict = PASSED }, index) => {
    const host = { run: () => Promise.resolve(differs ? "" : "same\n") } as unknown as Host;
    const check = (): Promise<Verdict> => {
      whole.push(index);
      return verdict instanceof Error ? Promise.reject(verdict) : Promise.resolve(verdict);
    };
    return precedents.judge(kind, { host, environment: sh`:`, url }, check).catch((error: Error) => error.message);
  });
  return { told: await Promise.all(told), whole: whole.sort() };
}

describe("the check of one repository from many machines", () => {
  it("is done whole once for each kind of machine", async () => {
    assert.deepEqual(await judge({}, {}, { kind: "ubuntu" }, {}), { whole: [0, 2], told: [[], [], [], []] });
  });

  it("is done whole by a machine that gets other bytes, or none", async () => {
    const machines = [{}, { differs: true, verdict: { findings: [fault] } }, { differs: true }, {}];
    assert.deepEqual(await judge(...machines), { whole: [0, 1, 2], told: [[], [fault], [], []] });
  });

  it("passes on no fault of the first machine", async () => {
    assert.deepEqual(await judge({ verdict: { findings: [fault] } }, {}), { whole: [0, 1], told: [[fault], []] });
    assert.deepEqual(await judge({ verdict: new Error("lost") }, {}), { whole: [0, 1], told: ["lost", []] });
  });
});
