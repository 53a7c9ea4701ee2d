import type { VNode } from "preact";

export type Tone = "good" | "busy" | "warn" | "bad" | "idle";

/** A state in words, with the colour that goes with it. Colour alone never carries a state. */
export interface Condition {
  tone: Tone;
  label: string;
}

export function Badge({ tone, label }: Condition): VNode {
  return (
    <span class="badge" data-tone={tone}>
      {label}
    </span>
  );
}

export function Legend({ entries }: { entries: Condition[] }): VNode {
  return (
    <ul class="legend">
      {entries.map(({ tone, label }) => (
        <li key={label} data-tone={tone}>
          {label}
        </li>
      ))}
    </ul>
  );
}
