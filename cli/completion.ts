/** Completion scripts, made from the declared commands so that they cannot fall behind. */
import type { Command } from "commander";

interface Level {
  /** The subcommands that lead here, each after a space. */
  path: string;
  commands: string[];
  flags: string[];
}

function levelsOf(command: Command, path = ""): Level[] {
  const flags = ["--help", ...command.options.flatMap(({ long }) => long ?? [])];
  const here = { path, commands: command.commands.map((each) => each.name()), flags };
  return [here, ...command.commands.flatMap((each) => levelsOf(each, `${path} ${each.name()}`))];
}

function bash(levels: Level[]): string {
  const paths = levels.flatMap(({ path }) => (path ? `"${path}"` : []));
  const cases = levels.map(
    ({ path, commands, flags }) => `    "${path}") names="${commands.join(" ")}" flags="${flags.join(" ")}" ;;`,
  );
  return `_kubewright() {
  local at="" word names flags current="\${COMP_WORDS[COMP_CWORD]}"
  for word in "\${COMP_WORDS[@]:1:$((COMP_CWORD - 1))}"; do
    case "$at $word" in ${paths.join("|")}) at="$at $word" ;; esac
  done
  case "$at" in
${cases.join("\n")}
  esac
  case "$current" in -*) names="$flags" ;; esac
  COMPREPLY=($(compgen -W "$names" -- "$current"))
}
complete -o default -F _kubewright kubewright
`;
}

function fish(levels: Level[]): string {
  const lines = levels.flatMap(({ path, commands, flags }) => {
    const seen = path.split(" ").flatMap((word) => (word ? `__fish_seen_subcommand_from ${word}` : []));
    const notDeeper = commands.length > 0 ? [`not __fish_seen_subcommand_from ${commands.join(" ")}`] : [];
    const start = `complete -c kubewright -n '${[...seen, ...notDeeper].join("; and ")}'`;
    const names = commands.length > 0 ? [`${start} -f -a '${commands.join(" ")}'`] : [];
    return [...names, `${start} ${flags.map((flag) => `-l ${flag.slice(2)}`).join(" ")}`];
  });
  return `${lines.join("\n")}\n`;
}

function completionScript(program: Command, shell: string): string {
  const levels = levelsOf(program);
  if (shell === "fish") return fish(levels);
  return (shell === "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") + bash(levels);
}

export function register(program: Command): void {
  program
    .command("completion")
    .description("Print a completion script for a shell")
    .addArgument(program.createArgument("<shell>").choices(["bash", "zsh", "fish"]))
    .action((shell: string) => void process.stdout.write(completionScript(program, shell)));
}
