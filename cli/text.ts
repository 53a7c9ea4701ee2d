/** Text for people. Whatever a machine or a blueprint said passes through `printable` on its way to a terminal. */
import { dump } from "js-yaml";
import { stripVTControlCharacters } from "node:util";
import pc from "picocolors";

export const colors = pc.createColors(
  Boolean(process.stdout.isTTY) && !process.env.NO_COLOR && process.env.TERM !== "dumb",
);

export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, "");
}

export function table(header: string[], rows: (string | number | null | undefined)[][]): string {
  const cells = [header, ...rows].map((row) =>
    row.map((cell) =>
      printable(String(cell ?? ""))
        .replace(/\s+/g, " ")
        .trim(),
    ),
  );
  const widths = header.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const lines = cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
  return [colors.bold(lines[0]), ...lines.slice(1)].join("\n");
}

export function asYaml(value: unknown): string {
  return printable(dump(value, { lineWidth: -1, noRefs: true, skipInvalid: true })).trimEnd();
}

export function duration(seconds: number): string {
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  return whole < 172_800
    ? `${Math.floor(whole / 3600)}h ${Math.floor((whole % 3600) / 60)}m`
    : `${Math.floor(whole / 86_400)}d`;
}

export function indent(text: string): string {
  return text.replace(/^/gm, "  ");
}
