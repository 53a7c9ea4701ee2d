/** Types the `sh` blocks of docs/tutorial.md into one shell, and expects the `text` block that follows each. */
import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, describe, it } from "mocha";
import { cliCommand } from "../../lab/system/layout.js";
import { spawnCli } from "./harness/index.js";

/** The page brings a lab up and down, so it gets one of its own. */
const LAB = `${process.env.KUBEWRIGHT_LAB_NAME ?? ""}tutorial`.replace(/\W/g, "_");
const END_OF_BLOCK = "--- end of the block";
/** These start and end a shell, which reads the commands after them. */
const CHANGES_SHELL = /^(kubewright lab exec|exit)\n$/;

const page = readFileSync("docs/tutorial.md", "utf8").replaceAll("/kubewright-lab/", `/kubewright-lab-${LAB}/`);
const sections = page.split(/^## /m).map((text) => ({
  title: text.slice(0, text.indexOf("\n")),
  blocks: [...text.matchAll(/^```sh\n([^]*?)^```\n(?:\n```text\n([^]*?)^```)?/gm)],
}));

/** Evens out what differs from run to run: times, ages, pods' names and the width of columns. */
function normalised(line: string): string {
  return line
    .replace(/\b\d\d:\d\d:\d\d\b/g, "TIME")
    .replace(/\b(\d+m ?)?\d+s\b|\b\d+m\b/g, "AGE")
    .replace(/\bhello-\w+-\w+/g, "POD")
    .replace(/\d+ days/, "DAYS")
    .replace(/\s+/g, " ")
    .trim();
}

describe("the tutorial", () => {
  const home = mkdtempSync(join(tmpdir(), "kubewright-tutorial-"));
  const env = { KUBEWRIGHT_LAB_NAME: LAB, HOME: home, SHELL: "bash", NO_COLOR: "1" };
  const labDown = () => spawnCli(["lab", "down"], { env }).done;
  let shell: ChildProcessWithoutNullStreams;
  let output: AsyncIterator<string>;

  before(async () => {
    await labDown();
    mkdirSync(join(home, "bin"));
    symlinkSync(cliCommand()[1], join(home, "bin/kubewright"));
    shell = spawn("sh", ["-c", "exec bash 2>&1"], {
      cwd: home,
      env: { ...process.env, ...env, PATH: `${home}/bin:${process.env.PATH}` },
    });
    output = createInterface(shell.stdout)[Symbol.asyncIterator]();
  });
  after(async () => {
    shell.stdin.end();
    if (process.env.KEEP_LAB) return console.log(`Kept ${home} and KUBEWRIGHT_LAB_NAME=${LAB}`);
    await labDown();
    rmSync(home, { recursive: true, force: true });
  });

  /** Returns the lines that the commands print. One that fails ends the shell. */
  async function type(commands: string): Promise<string[]> {
    if (process.env.LAB_VERBOSE) console.error(`$ ${commands.trim()}`);
    const typed = CHANGES_SHELL.test(commands) ? commands : `{\n${commands}} </dev/null\n`;
    shell.stdin.write(`set -e\n${typed}echo '${END_OF_BLOCK}'\n`);
    const lines: string[] = [];
    for (;;) {
      const { done, value } = await output.next();
      assert.ok(!done, `This failed:\n${commands}\n${lines.join("\n")}`);
      if (value === END_OF_BLOCK) return lines;
      if (process.env.LAB_VERBOSE) console.error(value);
      lines.push(value);
    }
  }

  for (const { title, blocks } of sections.filter(({ blocks }) => blocks.length > 0)) {
    it(`works as written in "${title}"`, async () => {
      for (const [, commands, shown = ""] of blocks) {
        const printed = await type(commands);
        const rest = printed.map(normalised);
        for (const line of shown.split("\n").filter((line) => !["", "..."].includes(line))) {
          const expected = normalised(line);
          const index = rest.findIndex((each) =>
            expected.endsWith("...") ? each.startsWith(expected.slice(0, -3)) : each === expected,
          );
          assert.ok(index >= 0, `${commands}\ndid not go on to print\n${line}\n\nIt printed:\n${printed.join("\n")}`);
          rest.splice(0, index + 1);
        }
      }
    });
  }
});
