import { useRef, useState } from "preact/hooks";
import { asApiError, type ApiError } from "./client.js";
import { announceChange } from "./live.js";

export interface Action {
  busy: boolean;
  error?: ApiError;
  run: (task: () => Promise<unknown>) => void;
  clear: () => void;
}

/** The state of something the user asked for. A second click while it is under way does nothing. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; error?: ApiError }>({ busy: false });
  const underWay = useRef(false);
  const perform = async (task: () => Promise<unknown>) => {
    if (underWay.current) return;
    underWay.current = true;
    setState({ busy: true });
    try {
      await task();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: asApiError(error) });
    }
    underWay.current = false;
    announceChange();
  };
  return { ...state, run: (task) => void perform(task), clear: () => setState({ busy: underWay.current }) };
}
