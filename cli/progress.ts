/** Two views of an execution's events: lines, and a board with one row per machine. */
import { createLogUpdate } from "log-update";
import type { Event } from "../orchestrator/store/resources.js";
import { colors, duration, printable } from "./text.js";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const REDRAW_MS = 100;

export interface View {
  show(event: Event): void;
  close(): void;
}

function stepOf({ node_name, operation }: Event): string {
  return [node_name, operation?.replace(/^cloudify\.interfaces\.(\w*lifecycle\.)?|^kubeadm\./, "")]
    .filter(Boolean)
    .join(" ");
}

export function eventLine(event: Event): string {
  const words = { task_started: "started", task_succeeded: "done" }[event.event_type as string];
  const label = { task_rescheduled: "waiting", task_failed: "failed", warning: "warning", error: "error" }[
    (event.event_type ?? event.level) as string
  ];
  const subject = [event.machine, stepOf(event)].filter(Boolean).join(" ");
  const text = [subject, label, words ?? event.message].filter(Boolean).join(": ");
  const paint = label === undefined || label === "waiting" ? String : label === "warning" ? colors.yellow : colors.red;
  return `${colors.dim(new Date(event.timestamp).toTimeString().slice(0, 8))} ${paint(printable(text))}`;
}

/** The command itself reports how the workflow began and ended. */
function isDetail({ level, event_type, operation }: Event): boolean {
  if (event_type?.startsWith("workflow_")) return event_type !== "workflow_stage";
  return level === "debug" || (event_type !== null && operation === "kubewright.workflow.finish");
}

export function lineView(write: (line: string) => void, verbose: boolean): View {
  return {
    show(event) {
      if (verbose) return write(eventLine(event));
      // The command prints each failure in full when it ends.
      const message = event.event_type === "task_failed" ? event.message.replace(/\n.*/s, "") : event.message;
      if (!isDetail(event)) write(eventLine({ ...event, message }));
    },
    close: () => undefined,
  };
}

interface Row {
  label: string;
  step: string;
  note: string;
  state: "running" | "waiting" | "done" | "failed";
  since: number;
}

export class Board implements View {
  readonly #draw = createLogUpdate(process.stdout);
  readonly #rows = new Map<string, Row>();
  readonly #timer = setInterval(() => this.#render(), REDRAW_MS);
  #frame = 0;

  /** `rowOf` gives instances on one host the same row, also before the host has its address. */
  constructor(private readonly rowOf: (instanceId: string) => string) {}

  show(event: Event): void {
    if (isDetail(event)) return;
    // What an operation says about a whole deployment is worth keeping; a machine's chatter is not.
    const isAboutAll = event.level === "info" && (event.machine === null || event.operation === null);
    if (isAboutAll || event.level === "warning" || event.level === "error" || event.event_type === "workflow_stage") {
      this.#draw.clear();
      process.stdout.write(`${eventLine(event)}\n`);
    }
    if (event.node_instance_id === null || event.operation === null) return;
    const key = this.rowOf(event.node_instance_id);
    const row = this.#rows.get(key) ?? {
      label: event.node_name ?? key,
      step: "",
      note: "",
      state: "running",
      since: 0,
    };
    this.#rows.set(key, row);
    row.label = event.machine ?? row.label;
    row.step = stepOf(event);
    row.note = event.event_type === "task_started" || event.event_type === "task_succeeded" ? "" : event.message;
    if (event.event_type === "task_started") row.since = Date.now();
    const states = { task_succeeded: "done", task_rescheduled: "waiting", task_failed: "failed" } as const;
    row.state = event.code ? "failed" : (states[event.event_type as keyof typeof states] ?? "running");
  }

  close(): void {
    clearInterval(this.#timer);
    this.#render(true);
    this.#draw.done();
  }

  #render(isLast = false): void {
    const room = Math.max(3, (process.stdout.rows || 24) - 3);
    const all = [...this.#rows.values()];
    if (all.length === 0) return;
    const urgency = (row: Row): number => ["failed", "running", "waiting", "done"].indexOf(row.state);
    const shown = all.length > room ? all.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, room - 1) : all;
    const width = (pick: (row: Row) => string): number => Math.max(...shown.map((row) => pick(row).length));
    const [labelWidth, stepWidth] = [width((row) => row.label), width((row) => row.step)];
    const spinner = isLast ? colors.dim("-") : colors.cyan(FRAMES[this.#frame++ % FRAMES.length]);
    const symbols = { running: spinner, waiting: colors.dim("…"), done: colors.green("✓"), failed: colors.red("✗") };
    const lines = shown.map(({ label, step, note, state, since }) => {
      const elapsed = state === "running" || state === "waiting" ? duration((Date.now() - since) / 1000) : "";
      const text = `${label.padEnd(labelWidth)}  ${step.padEnd(stepWidth)}  ${elapsed.padStart(6)}  ${note}`;
      return `${symbols[state]} ${printable(text)
        .replace(/[\n\t]/g, " ")
        .slice(0, (process.stdout.columns || 80) - 3)
        .trimEnd()}`;
    });
    if (shown.length < all.length) {
      lines.push(
        colors.dim(
          `  and ${all.length - shown.length} more; ${all.filter(({ state }) => state === "done").length} idle`,
        ),
      );
    }
    this.#draw(lines.join("\n"));
  }
}
