/** Runs each lab test file in a mocha of its own, a few at once. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { basename } from "node:path";

/** Longest first, so that the run does not end with one long file alone. Files not named here follow. */
const LONGEST_FIRST = [
  ...[
    "apply",
    "growth",
    "masters",
    "restore",
    "upgrade",
    "workers",
    "update",
    "machines",
    "release",
    "addons",
    "first-release",
  ],
  ...["production", "install", "tutorial", "ssh", "dashboard", "cfy-local"],
];
/** These run three masters, and take two places: on two cores, control planes starve each other of their leases. */
const HEAVY = ["apply", "growth", "masters", "restore", "s3-restore"];
const PLACES = Number(process.env.LAB_JOBS || 3);
const MOCHA = [
  "node_modules/mocha/bin/mocha.js",
  "--no-config",
  "--import=tsx",
  "--exit",
  "--timeout=1800000",
  // A file's tests build on each other: after one failure, the others would only wait out their deadlines.
  "--bail",
  "--slow=0",
];

if (!(PLACES >= 1)) throw new Error("LAB_JOBS must be a number, 1 or more.");

const words = process.argv.slice(2);
const divider = words.includes("--") ? words.indexOf("--") : words.length;
const named = words.slice(0, divider);
const all = readdirSync("test/lab").filter((name) => name.endsWith(".lab.ts"));
const files = (named.length > 0 ? named : all.map((name) => `test/lab/${name}`)).sort((a, b) => rank(a) - rank(b));
// One file's output cannot mix with another's, so it need not wait.
const streaming = files.length === 1 || Boolean(process.env.LAB_VERBOSE);

function rank(file: string): number {
  const index = LONGEST_FIRST.indexOf(basename(file, ".lab.ts"));
  return index < 0 ? LONGEST_FIRST.length : index;
}

async function runFile(file: string): Promise<{ passed: boolean; line: string }> {
  const started = Date.now();
  console.log(`=== started ${file}`);
  const output = streaming ? "inherit" : "pipe";
  const child = spawn(process.execPath, [...MOCHA, "--fail-zero", ...words.slice(divider + 1), file], {
    stdio: ["ignore", output, output],
  });
  const chunks: Buffer[] = [];
  for (const stream of [child.stdout, child.stderr]) stream?.on("data", (chunk: Buffer) => chunks.push(chunk));
  const [status] = await once(child, "close");
  const line = `${status === 0 ? "passed" : "FAILED"} ${file} in ${Math.round((Date.now() - started) / 1000)} s`;
  console.log(`=== ${line}\n${Buffer.concat(chunks).toString()}`);
  return { passed: status === 0, line };
}

function placesOf(file: string): number {
  return HEAVY.includes(basename(file, ".lab.ts")) ? Math.min(2, PLACES) : 1;
}

const results: Awaited<ReturnType<typeof runFile>>[] = [];
const waiting = [...files];
const running = new Map<string, Promise<unknown>>();
while (waiting.length + running.size > 0) {
  const free = PLACES - [...running.keys()].reduce((sum, file) => sum + placesOf(file), 0);
  const next = waiting.findIndex((file) => placesOf(file) <= free);
  if (next < 0) {
    await Promise.race(running.values());
    continue;
  }
  const [file] = waiting.splice(next, 1);
  const ended = runFile(file).then((result) => {
    results.push(result);
    running.delete(file);
  });
  running.set(file, ended);
}
if (files.length > 1) console.log(results.map((result) => result.line).join("\n"));
process.exitCode = results.length > 0 && results.every((result) => result.passed) ? 0 : 1;
