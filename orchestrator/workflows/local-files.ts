import { isForeignData } from "../../plugin/yaml-scalars.js";

/** A key named `file` or `*_file` holds a local path. As in OpenSSH's `-F none`, that word stands for no file. */
function isLocalPath(key: string, value: unknown): value is string {
  if (key === "config_file" && value === "none") return false;
  // Such a key may also hold a name or a URL, so only the form of its value tells.
  if (key === "chart") return typeof value === "string" && /^(\/|(\.\.?|~)(\/|$))/.test(value);
  return /(^|_)file$/.test(key) && typeof value === "string" && !/^$|^[a-z]+:\/\//.test(value);
}

/** Copies a value, passing each local path in it through `convert`. */
export function mapLocalFiles<T>(value: T, convert: (path: string) => string): T {
  if (Array.isArray(value)) return value.map((item: unknown) => mapLocalFiles(item, convert)) as T;
  if (typeof value !== "object" || value === null) return value;
  // An API object is data, whatever its keys are called.
  if ("apiVersion" in value && "kind" in value) return value;
  const entries = Object.entries(value).map(([key, item]: [string, unknown]) => {
    // So are the values that go with a chart.
    if (isForeignData(value, key)) return [key, item];
    return [key, isLocalPath(key, item) ? convert(item) : mapLocalFiles(item, convert)];
  });
  return Object.fromEntries(entries) as T;
}
