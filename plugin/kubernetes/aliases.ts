/** Limits what the aliases of a manifest may expand to. */

/** How deep a document may nest, with its aliases expanded. It is also js-yaml's own limit for what is written out. */
const MAX_DEPTH = 100;

/** Why the documents cannot be written out within `limit` characters, if so. An alias counts each time that it is used. */
export function expansionFault(documents: unknown[], limit: number): "size" | "depth" | undefined {
  const sizes = new Map<object, { size: number; depth: number }>();
  const measure = (value: unknown, level: number): { size: number; depth: number } => {
    if (typeof value !== "object" || value === null) return { size: String(value).length + 1, depth: 0 };
    const known = sizes.get(value);
    if (known) return known;
    const total = { size: 1, depth: Infinity };
    // A value that contains itself finds this entry, and so has no end.
    sizes.set(value, total);
    if (level > MAX_DEPTH) return total;
    let depth = 0;
    for (const [key, item] of Object.entries(value)) {
      const inner = measure(item, level + 1);
      total.size += inner.size + (Array.isArray(value) ? 0 : key.length);
      depth = Math.max(depth, inner.depth + 1);
    }
    total.depth = depth;
    return total;
  };
  const { size, depth } = measure(documents, 0);
  return depth > MAX_DEPTH + 1 ? "depth" : size > limit ? "size" : undefined;
}
