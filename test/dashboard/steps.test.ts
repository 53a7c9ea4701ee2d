import { describe, it } from "mocha";
import assert from "node:assert/strict";
import type { LogEvent } from "../../dashboard/api/resources.js";
import { laneNamer, lanesOf, slowest } from "../../dashboard/views/execution/steps.js";

function lanes(...entries: [time: number, type: string, machine?: null][]) {
  const events = entries.map(([time, event_type, machine = "192.0.2.1"], id): LogEvent => ({
    id,
    event_type,
    machine,
    level: null,
    message: "",
    timestamp: new Date(time).toISOString(),
    node_instance_id: "worker_a",
    node_name: "worker",
    operation: "cloudify.interfaces.lifecycle.configure",
  }));
  return lanesOf(events, laneNamer(events));
}

const name = "worker configure";

describe("the steps of an execution's timeline", () => {
  it("folds retries into one wait, which is not counted among the slowest", () => {
    const result = lanes(
      [0, "task_started"],
      [1, "task_rescheduled"],
      [4, "task_started"],
      [5, "task_rescheduled"],
      [8, "task_started"],
      [10, "task_succeeded"],
    );
    assert.deepEqual(result[0]?.steps, [
      { name, start: 0, end: 8, outcome: "waiting" },
      { name, start: 8, end: 10, outcome: "done" },
    ]);
    assert.deepEqual(slowest(result, 10), [[name, 2]]);
  });

  it("ends a step that a cancel cut short, and shows its second attempt apart", () => {
    const result = lanes([0, "task_started"], [2, "workflow_cancelled"], [5, "workflow_started"], [6, "task_started"]);
    assert.deepEqual(result[0]?.steps, [
      { name, start: 0, end: 2, outcome: "interrupted" },
      { name, start: 6, outcome: "running" },
    ]);
  });

  it("puts a step on its machine though it began before the machine was known", () => {
    assert.deepEqual(lanes([0, "task_started", null], [1, "task_failed"]), [
      { name: "192.0.2.1", steps: [{ name, start: 0, end: 1, outcome: "failed" }] },
    ]);
  });
});
