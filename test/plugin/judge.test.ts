import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { type Observations, judge } from "../../plugin/health/judge.js";
import type { MachineHealth } from "../../plugin/health/machine-health.js";
import { memberNamed, nodeWith } from "./deployment.js";

const member = memberNamed("w1", "worker");
const health: MachineHealth = { prepared: true, membership: "member", stopped: [] };
const withHealth = (changes: Partial<MachineHealth>) => ({ health: { ...health, ...changes } });
const silent = { health: { unreachable: "timed out" } };
const notReady = { node: nodeWith({ ready: "False" }) };
const drained = {
  node: nodeWith({ metadata: { annotations: { "kubewright.io/cordoned": "true" } }, spec: { unschedulable: true } }),
};

const CASES: [string, Partial<Observations>, RegExp][] = [
  ["that is Ready", {}, /^active: $/],
  ["whose cluster we cannot ask", { node: "unasked" }, /^active/],
  ["that reboots in its turn", { ...silent, member: { ...member, maintenance: "maintain" } }, /^maintenance: maintain/],
  [
    "that somebody cordoned",
    { ...silent, node: nodeWith({ spec: { unschedulable: true } }) },
    /^maintenance: cordoned/,
  ],
  ["that is well after our drain", drained, /^maintenance: cordoned/],
  ["that broke after our drain", { ...drained, ...silent }, /^blocked: unreachable/],
  [
    "that is down in its turn",
    { ...drained, ...silent, member: { ...member, maintenance: "upgrade" } },
    /^maintenance/,
  ],
  ["that is gone", { ...silent, ...notReady }, /^blocked: unreachable: timed out/],
  ["that only SSH cannot reach", silent, /^blocked: unreachable, but its Node is Ready/],
  [
    "that is being installed",
    { ...withHealth({ prepared: false }), member: { ...member, joined: false }, started: false },
    /^waiting: has not joined/,
  ],
  ["that was rebuilt", withHealth({ prepared: false, membership: "outside" }), /^blocked: has lost its software/],
  ["that was reset", withHealth({ membership: "half-joined" }), /^blocked: is not a member/],
  ["whose kubelet has just died", withHealth({ stopped: ["kubelet"] }), /^blocked: kubelet not running/],
  [
    "with expired certificates",
    { ...withHealth({ certificateDaysLeft: -1, apiReady: false }), node: "unknown" },
    /^blocked: its certificates/,
  ],
  ["on its certificates' last day", withHealth({ certificateDaysLeft: 0, apiReady: true }), /^active/],
  ["whose own API server is down", withHealth({ apiReady: false }), /^blocked: its API server/],
  ["that is well while the API is down", { node: "unknown" }, /^waiting: no API server/],
  ["whose Node was deleted", { node: "missing" }, /^blocked: its Node is missing/],
  ["that is not Ready", notReady, /^blocked: not Ready: no network/],
  ["that is not Ready yet", { ...notReady, started: false }, /^waiting: not Ready/],
  ["that awaits the operator's network", { ...notReady, awaited: "Install it." }, /^waiting: Install it/],
  [
    "whose kubelet is silent while it awaits that",
    { node: nodeWith({ ready: "Unknown" }), awaited: "Install it." },
    /^blocked/,
  ],
];

describe("the verdict on a machine", () => {
  for (const [what, observations, expected] of CASES) {
    it(`${what} is ${/\w+/.exec(expected.source)?.[0]}`, () => {
      const { state, reason } = judge({ member, health, started: true, node: nodeWith(), ...observations });
      assert.match(`${state}: ${reason}`, expected);
    });
  }
});
