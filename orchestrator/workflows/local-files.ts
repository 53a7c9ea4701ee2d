/** Copies a value, passing each local path in it through `convert`. A key named `file` or `*_file` holds one. */
export function mapLocalFiles<T>(value: T, convert: (path: string) => string): T {
  if (Array.isArray(value)) return value.map((item: unknown) => mapLocalFiles(item, convert)) as T;
  if (typeof value !== "object" || value === null) return value;
  // A manifest is data for the cluster, whatever its keys are called.
  if ("apiVersion" in value && "kind" in value) return value;
  const entries = Object.entries(value).map(([key, item]: [string, unknown]) => {
    const isPath = /(^|_)file$/.test(key) && typeof item === "string" && item !== "";
    return [key, isPath ? convert(item) : mapLocalFiles(item, convert)];
  });
  return Object.fromEntries(entries) as T;
}
