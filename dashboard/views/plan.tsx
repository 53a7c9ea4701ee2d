import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Preview } from "../api/resources.js";
import { Losses } from "../components/confirm.js";
import { Card, Empty } from "../components/layout.js";
import { Warnings } from "../components/notice.js";

/** Machines that get the same changes share an entry, so that a plan for 300 stays short. */
function group({ changes }: Preview): [string, string[]][] {
  const targets = new Map<string, string[]>();
  for (const { machine, node_id, changes: lines } of changes) {
    const text = lines.join("\n");
    targets.set(text, [...(targets.get(text) ?? []), machine ?? node_id]);
  }
  return [...targets];
}

export function hasChanges({ changes, changed_inputs, blueprint_edits }: Preview): boolean {
  return changes.length + changed_inputs.length + blueprint_edits.length > 0;
}

export function Plan({ preview, children }: { preview: Preview; children?: ComponentChildren }): VNode {
  const root = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => root.current?.scrollIntoView({ block: "nearest" }), [preview]);
  const inputs = preview.kind === "update" ? preview.changed_inputs : [];
  return (
    <div class="stack" ref={root} role="status">
      <Warnings warnings={[...preview.warnings, ...preview.unchecked]} />
      {preview.losses.length > 0 && <Losses losses={preview.losses} />}
      <Card title="Plan" tools={children}>
        {!hasChanges(preview) ? (
          <Empty text="Nothing would change." />
        ) : (
          <dl class="pairs">
            {inputs.length > 0 && (
              <div>
                <dt>Changed inputs</dt>
                <dd class="mono">{inputs.join(", ")}</dd>
              </div>
            )}
            {preview.blueprint_edits.length > 0 && (
              <div>
                <dt>Changed in the blueprint</dt>
                <dd class="mono">{preview.blueprint_edits.join(", ")}</dd>
              </div>
            )}
            {group(preview).map(([text, targets]) => (
              <div key={text}>
                <dt>{targets.join(", ")}</dt>
                <dd class="prose">{text}</dd>
              </div>
            ))}
          </dl>
        )}
      </Card>
    </div>
  );
}
