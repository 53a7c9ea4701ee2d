/** The Markdown table on standard output. Each row is printed as soon as it is known. */
import type { Timing } from "./measure.js";

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

const rounded = (value: number): number => Number(value.toPrecision(3));
const secondsOf = (samples: Timing[]): number[] => samples.map((sample) => sample.seconds);
const printCells = (...cells: string[]): void => console.log(`| ${cells.join(" | ")} |`);

function describe(values: number[], unit: string): string {
  const [least, most] = [rounded(Math.min(...values)), rounded(Math.max(...values))];
  return `${rounded(median(values))}${unit}${least === most ? "" : ` (${least} to ${most})`}`;
}

export function printHeading(): void {
  printCells("Work", "kubewright", "Beside", "Runs", "Ratio", "Target", "Met");
  printCells(...Array<string>(7).fill("---"));
}

export function printTimes(work: string, ours: Timing[], beside: string, theirs: Timing[], most?: number): void {
  printRatio(work, secondsOf(ours), beside, secondsOf(theirs), most, " s");
}

export function printRatio(
  work: string,
  ours: number[],
  beside: string,
  theirs: number[],
  most: number | undefined,
  unit = "",
): void {
  const ratio = median(ours) / median(theirs);
  const other = `${beside}: ${describe(theirs, unit)}`;
  const runs = ours.length === theirs.length ? `${ours.length}` : `${ours.length} and ${theirs.length}`;
  const verdict = most === undefined ? ["", ""] : [`at most ${most}×`, ratio <= most ? "yes" : "no"];
  printCells(work, describe(ours, unit), other, runs, `${rounded(ratio)}×`, ...verdict);
}

export function printLimit(
  work: string,
  values: number[],
  unit: string,
  most: number,
  beside = "",
  runs = values.length,
): void {
  const verdict = [`at most ${most}${unit}`, median(values) <= most ? "yes" : "no"];
  printCells(work, describe(values, unit), beside, `${runs}`, "", ...verdict);
}
