import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { asApiError } from "../api/client.js";
import { useAction, type Action } from "../api/use-action.js";
import { TextField } from "./field.js";
import { FormDialog } from "./dialog.js";
import { Notice } from "./notice.js";

/** Sends a request, with the name that the user typed if there was a question. */
type Send = (confirm?: string) => Promise<unknown>;

interface ConfirmedAction extends Omit<Action, "run"> {
  /** With `losses` that are known already, the question comes before the first request. */
  run: (send: Send, losses?: string[]) => void;
  /** The dialog, while there is a question. It holds a form, so it goes outside any other. */
  question: VNode | undefined;
}

export function Losses({ losses }: { losses: string[] }): VNode {
  return (
    <Notice tone="warn">
      <ul class="losses" aria-label="What is lost" tabIndex={0}>
        {losses.map((loss) => (
          <li key={loss}>{loss}</li>
        ))}
      </ul>
    </Notice>
  );
}

/** The server decides what needs consent. When it refuses a request for that, this shows its reasons and asks. */
export function useConfirmedAction(deployment: string, verb: string): ConfirmedAction {
  const action = useAction();
  const [asked, setAsked] = useState<{ send: Send; losses: string[] }>();
  const [typed, setTyped] = useState("");

  const ask = (send: Send, losses: string[]) => {
    setTyped("");
    setAsked({ send, losses });
  };
  const attempt = (send: Send) =>
    send().catch((error: unknown) => {
      const losses = asApiError(error).problem?.losses;
      if (!losses) throw error;
      ask(send, losses);
    });
  const confirm = async (send: Send) => {
    if (typed.trim() !== deployment) throw new Error("That is not the deployment's name.");
    await send(typed.trim());
  };

  return {
    ...action,
    run: (send, losses = []) => (losses.length > 0 ? ask(send, losses) : action.run(() => attempt(send))),
    question: asked && (
      <FormDialog
        title={`${verb} on ${deployment}?`}
        verb={verb}
        destroys
        onSubmit={() => confirm(asked.send)}
        onClose={() => setAsked(undefined)}
      >
        <Losses losses={asked.losses} />
        <TextField label="Deployment name" hint={`Type ${deployment} to confirm.`} onText={setTyped} autofocus />
      </FormDialog>
    ),
  };
}
