import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../api/use-action.js";
import { Failure } from "./notice.js";

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

/** The browser's own modal dialog, which traps focus, closes on Escape and gives focus back. */
function Modal({ title, onClose, children }: DialogProps): VNode {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={ref} aria-label={title} onCancel={onClose}>
      <h2>{title}</h2>
      {children}
    </dialog>
  );
}

/** Shows something until it is closed. */
export function Dialog({ title, onClose, children }: DialogProps): VNode {
  return (
    <Modal title={title} onClose={onClose}>
      <div class="stack">
        {children}
        <button class="button end" onClick={onClose}>
          Close
        </button>
      </div>
    </Modal>
  );
}

interface FormDialogProps extends DialogProps {
  verb: string;
  destroys?: boolean;
  onSubmit: () => Promise<unknown>;
}

/** Asks before doing something, and stays open with the error if that fails. */
export function FormDialog({ title, verb, destroys, onSubmit, onClose, children }: FormDialogProps): VNode {
  const action = useAction();
  const submit = (event: Event) => {
    event.preventDefault();
    action.run(() => onSubmit().then(onClose));
  };
  return (
    <Modal title={title} onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        {children}
        <Failure error={action.error} />
        <div class="row end">
          <button class="button" type="button" onClick={onClose}>
            Close
          </button>
          <button class={destroys ? "button destroy" : "button primary"} disabled={action.busy}>
            {verb}
          </button>
        </div>
      </form>
    </Modal>
  );
}

interface DeleteProps {
  name: string;
  verb?: string;
  onDelete: () => Promise<unknown>;
  /** What the user should know first. */
  children: ComponentChildren;
}

/** A button in a row or on a card, which asks before it deletes. */
export function DeleteButton({ name, verb = "Delete", onDelete, children }: DeleteProps): VNode {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <button class="button small caution" aria-label={`${verb} ${name}`} onClick={() => setAsking(true)}>
        {verb}
      </button>
      {asking && (
        <FormDialog
          title={`${verb} ${name}?`}
          verb={verb}
          destroys
          onSubmit={onDelete}
          onClose={() => setAsking(false)}
        >
          {children}
        </FormDialog>
      )}
    </>
  );
}
