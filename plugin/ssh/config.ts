/** Reads OpenSSH's client configuration. */
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import SSHConfig, { glob } from "ssh-config";
import { expandHome } from "../home.js";
import { KubewrightError, messageOf } from "../errors.js";

/** The values of a directive, by its name in lower case. */
export type Directives = (name: string) => string[];

const MAX_INCLUDE_DEPTH = 16;

function matchingPaths(pattern: string): string[] {
  if (!/[*?]/.test(pattern)) return existsSync(pattern) ? [pattern] : [];
  return matchingPaths(dirname(pattern))
    .filter((folder) => statSync(folder).isDirectory())
    .flatMap((folder) =>
      readdirSync(folder)
        .filter((name) => !name.startsWith(".") && glob(basename(pattern), name))
        .sort()
        .map((name) => join(folder, name)),
    );
}

function readWithIncludes(file: string, section = "Host *", depth = 0): string {
  if (depth > MAX_INCLUDE_DEPTH) throw new Error("Include is nested too deeply");
  const expand = (line: string): string => {
    if (/^\s*(host|match)[\s=]/i.test(line)) section = line;
    const patterns = /^\s*include[\s=]+(.*)/i.exec(line)?.[1]?.match(/"[^"]*"|\S+/g);
    if (!patterns) return line;
    return patterns
      .flatMap((pattern) => matchingPaths(resolve(expandHome("~/.ssh"), expandHome(pattern.replaceAll('"', "")))))
      .filter((path) => statSync(path).isFile())
      .map((path) => `${readWithIncludes(path, section, depth + 1)}\n${section}`)
      .join("\n");
  };
  return readFileSync(file, "utf8").split(/\r?\n/).map(expand).join("\n");
}

export function directivesFor(alias: string, configFile: string | undefined): Directives {
  const file = expandHome(configFile ?? "~/.ssh/config");
  if (configFile === "none" || (configFile === undefined && !existsSync(file))) return () => [];
  try {
    const found = SSHConfig.parse(readWithIncludes(file)).compute(alias, { ignoreCase: true });
    return (name) => [found[name] ?? []].flat();
  } catch (cause) {
    throw new KubewrightError({
      code: "ssh-config-invalid",
      message: `${file} cannot be read: ${messageOf(cause)}.`,
      advice: "Correct the file, or set ssh.config_file to another one or to none.",
    });
  }
}
