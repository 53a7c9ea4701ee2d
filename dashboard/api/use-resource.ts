import { useEffect, useState } from "preact/hooks";
import { asApiError, get, list, type ApiError } from "./client.js";
import { follow } from "./live.js";

export interface Resource<T> {
  data?: T;
  error?: ApiError;
}

/** What the server has at `path`, kept current. With no path, nothing is read. */
export function useResource<T>(path: string | undefined): Resource<T> {
  return useFollowed(path, get<T>);
}

export function useList<T>(path: string | undefined): Resource<T[]> {
  return useFollowed(path, list<T>);
}

function useFollowed<T>(path: string | undefined, read: (path: string) => Promise<T>): Resource<T> {
  const [state, setState] = useState<Resource<T> & { path?: string }>({});
  useEffect(() => {
    if (path === undefined) return;
    let shown: string | undefined;
    return follow(async (stopped) => {
      try {
        const data = await read(path);
        // An equal answer keeps its identity, so that layouts and indexes made from it stay cached.
        const text = JSON.stringify(data);
        if (stopped() || text === shown) return;
        shown = text;
        setState({ path, data });
      } catch (cause) {
        const error = asApiError(cause);
        // While the server is unreachable, the last answer stays on the page.
        if (stopped() || (shown !== undefined && error.status !== 404)) return;
        shown = undefined;
        setState({ path, error });
      }
    });
  }, [path]);
  return state.path === path ? state : {};
}
