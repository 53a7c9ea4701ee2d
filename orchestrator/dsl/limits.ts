/** What one blueprint, inputs file or request may cost. docs/blueprints.md states these numbers. */
export const LIMITS = {
  fileBytes: 2 * 1024 * 1024,
  totalBytes: 8 * 1024 * 1024,
  files: 100,
  depth: 64,
  /** Counted with aliases, or functions, expanded. */
  values: 500_000,
  characters: 16 * 1024 * 1024,
  nodes: 1000,
  scaleStep: 1000,
  instances: 10_000,
} as const;
