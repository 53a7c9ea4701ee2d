import type { ComponentChildren, VNode } from "preact";
import type { ApiError } from "../api/client.js";
import type { Resource } from "../api/use-resource.js";
import { inPageTerms } from "../api/wording.js";
import type { Tone } from "./badge.js";
import { Icon } from "./icon.js";
import { Heading, HOME } from "./layout.js";

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return (
    <div class="notice" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={tone === "bad" || tone === "warn" ? "alert" : "info"} />
      <div>{children}</div>
    </div>
  );
}

/** The first line of an error is its cause, and the rest says what to do. */
export function Explanation({ text }: { text: string }): VNode {
  const [cause, ...advice] = inPageTerms(text).trim().split("\n");
  return (
    <>
      <strong>{cause}</strong>
      {advice.length > 0 && <p class="prose">{advice.join("\n")}</p>}
    </>
  );
}

export function Warnings({ warnings }: { warnings: string[] }): VNode | null {
  if (warnings.length === 0) return null;
  return (
    <Notice tone="warn">
      <ul class="losses" aria-label="Warnings" tabIndex={0}>
        {[...new Set(warnings)].map((warning) => (
          <li class="prose" key={warning}>
            {inPageTerms(warning)}
          </li>
        ))}
      </ul>
    </Notice>
  );
}

export function Failure({ error }: { error?: ApiError }): VNode | null {
  if (!error) return null;
  return (
    <Notice tone="bad">
      <Explanation text={error.message} />
    </Notice>
  );
}

/** Shown until all resources have arrived. With a title, it is the whole page. */
export function Pending({ on, title }: { on: Resource<unknown>[]; title?: string }): VNode {
  const error = on.find((resource) => resource.error)?.error;
  return (
    <>
      {title && <Heading title={title} trail={[HOME]} />}
      {error ? (
        <Failure error={error} />
      ) : (
        <p class="loading" role="status">
          Loading…
        </p>
      )}
    </>
  );
}

/** The end of a form: what went wrong, whether it is under way, and its buttons. */
export function Submit({
  action,
  children,
}: {
  action: { busy: boolean; error?: ApiError };
  children: ComponentChildren;
}): VNode {
  return (
    <>
      <Failure error={action.error} />
      <fieldset class="row end" disabled={action.busy}>
        <span class="muted" role="status">
          {action.busy && "Checking…"}
        </span>
        {children}
      </fieldset>
    </>
  );
}
