import { useLocation } from "preact-iso/router";

/** A piece of a view's state that lives in the URL, so that it survives a reload and can be shared. */
export function useQuery(name: string): [string, (value: string) => void] {
  const { query, route } = useLocation();
  const set = (value: string) => {
    const next = new URL(location.href);
    if (value) next.searchParams.set(name, value);
    else next.searchParams.delete(name);
    route(next.pathname + next.search, true);
  };
  return [query[name] ?? "", set];
}
