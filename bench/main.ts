/** Chooses the groups, installs what they need, and runs them, inside the lab's network if any needs hosts. */
import { Command, InvalidArgumentError } from "commander";
import { spawnSync } from "node:child_process";
import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import { insideLab } from "../lab/system/network.js";
import { messageOf } from "../plugin/errors.js";
import { counts, install, installHa, installImported } from "./clusters.js";
import { engine, help } from "./engine.js";
import { preflight } from "./fleet.js";
import { pythonTool, type BenchOptions, type Tool } from "./measure.js";
import { scale } from "./scale.js";
import { printHeading } from "./table.js";
import { withTemporaryFolder } from "../plugin/home.js";

interface Group {
  run(options: BenchOptions): Promise<void>;
  needs: (Tool | "lab")[];
}

const GROUPS: Record<string, Group> = {
  help: { run: help, needs: [] },
  engine: { run: engine, needs: ["cfy"] },
  install: { run: install, needs: ["lab", "ansible"] },
  imported: { run: installImported, needs: ["lab"] },
  ha: { run: installHa, needs: ["lab"] },
  counts: { run: counts, needs: ["lab"] },
  preflight: { run: preflight, needs: ["lab", "ansible"] },
  scale: { run: scale, needs: ["lab"] },
};

const upTo =
  (most: number, least = 1) =>
  (text: string) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };

function twoSizes(text: string): number[] {
  const sizes = text.split(",").map(upTo(1000));
  if (sizes.length === 2) return sizes;
  throw new InvalidArgumentError("Give two numbers, such as 30,300.");
}

const program: Command = new Command("npm run bench --")
  .argument("[groups...]", `any of ${Object.keys(GROUPS).join(", ")}; all by default`)
  .option("--runs <count>", "alternating runs behind each median; by default 3, and fewer for long rows", upTo(99))
  .option("--upgrades <count>", "upgrades by each side in the ha group", upTo(99, 0), 1)
  .option("--hosts <count>", "hosts in the preflight group", upTo(100), 100)
  .option("--workers <few,many>", "the two sizes in the scale group", twoSizes, [30, 300])
  .parse();
const names = program.args.length > 0 ? program.args : Object.keys(GROUPS);
const groups = names.map((name) => ({ name, ...(GROUPS[name] ?? program.error(`There is no group "${name}".`)) }));
const needs = new Set(groups.flatMap((group) => group.needs));

// The lab's network has no uplink, so whatever must be downloaded comes first.
for (const need of needs) if (need !== "lab") pythonTool(need);
if (needs.has("lab") && !insideLab()) {
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  process.exit(spawnSync("sh", ["test/lab/with-lab.sh", ...again], { stdio: "inherit" }).status ?? 1);
}

const { runs, ...sizes } = program.opts<Omit<BenchOptions, "runs" | "fewer" | "folder"> & { runs?: number }>();
const options = { ...sizes, runs: runs ?? 3, fewer: (count: number) => runs ?? count };
const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`${hardware}, Node.js ${process.versions.node}, load ${loadavg()[0]?.toFixed(1)} at the start.`);
console.log("Times are medians, with their range.\n");
printHeading();
for (const group of groups) {
  const started = Date.now();
  try {
    await withTemporaryFolder((folder) => group.run({ ...options, folder }));
    console.error(`  ${group.name} took ${Math.round((Date.now() - started) / 1000)} s`);
  } catch (error) {
    console.error(`The group ${group.name} failed: ${messageOf(error)}`);
    process.exitCode = 1;
  }
}
