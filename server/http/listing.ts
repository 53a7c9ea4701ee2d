/** Cloudify's conventions for queries and lists. */
import * as z from "zod";
import { refuseOptions } from "./requests.js";

/** Cloudify's clients send true, "true" and "True" alike, and null for a flag that is not set. */
export const Flag = z
  .union([z.boolean(), z.stringbool()])
  .nullish()
  .transform((value) => value ?? false);

export const Many = z.union([z.string().transform((value) => [value]), z.array(z.string())]);

export const Paging = z.object({
  _offset: z.coerce.number().int().min(0).default(0),
  _size: z.coerce.number().int().min(0).max(10_000).default(1000),
  _sort: Many.default([]),
  _include: z.string().optional(),
});

const Query = Paging.extend({ _search: z.string().default("") }).catchall(Many);

export interface Page {
  items: object[];
  metadata: { pagination: { total: number; size: number; offset: number }; filtered: null };
}

/** What Cloudify says of the owner of every resource. */
export const OWNERSHIP = {
  tenant_name: "default_tenant",
  created_by: "admin",
  visibility: "tenant",
  resource_availability: "tenant",
  private_resource: false,
};

export function page(items: object[], total: number, { _offset, _size, _include }: z.infer<typeof Paging>): Page {
  return {
    items: items.map((item) => project(item, { _include })),
    metadata: { pagination: { total, size: _size, offset: _offset }, filtered: null },
  };
}

/** Filters, sorts and pages. Any parameter that does not begin with `_` selects by the field of its name. */
export function list(resources: object[], query: unknown): Page {
  const options = Query.parse(query);
  refuseOptions(options, ["_filter_id"]);
  const filters = Object.entries(options).filter(([name]) => !name.startsWith("_")) as [string, string[]][];
  const rows = (resources as Record<string, unknown>[]).filter(
    (row) =>
      filters.every(([name, values]) => !(name in row) || values.some((value) => equals(row[name], value))) &&
      textOf(row.id ?? row.key)
        .toLowerCase()
        .includes(options._search.toLowerCase()),
  );
  for (const order of options._sort.toReversed()) {
    const [field, sign] = order.startsWith("-") ? [order.slice(1), -1] : [order, 1];
    rows.sort((a, b) => sign * compare(a[field], b[field]));
  }
  return page(rows.slice(options._offset, options._offset + options._size), rows.length, options);
}

/** Keeps the fields that `_include` names. */
export function project(resource: object, query: unknown): object {
  const fields = Paging.parse(query)._include?.split(",");
  return fields ? Object.fromEntries(Object.entries(resource).filter(([name]) => fields.includes(name))) : resource;
}

function textOf(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value ?? null);
}

function equals(field: unknown, value: string): boolean {
  return textOf(field) === (typeof field === "boolean" ? value.toLowerCase() : value);
}

function compare(a: unknown, b: unknown): number {
  if (typeof a === "number" && typeof b === "number") return a - b;
  return Number(textOf(a) > textOf(b)) - Number(textOf(a) < textOf(b));
}
