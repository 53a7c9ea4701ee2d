/** The engine gives advice as `kubewright` commands. This names the page's own views and fields instead. */

const PLACES: [command: RegExp, place: string][] = [
  [/^(status|node-instances|nodes)\b/, "the Overview tab"],
  [/^(deployments update|apply|plan)\b/, "an update from the Inputs tab"],
  [/^deployments delete\b/, "the Delete button on its page"],
  [/^deployments\b/, "the list of deployments"],
  [/^secrets\b/, "the Secrets page"],
  [/^blueprints\b/, "the New deployment page"],
  [/^workflows\b/, "the Workflows tab"],
  [/^executions cancel\b/, "Cancel on the execution's page"],
  [/^executions resume\b/, "Resume on the execution's page"],
  [/^(executions|events)\b/, "the History tab"],
  [/^kubeconfig\b/, "the Kubeconfig button"],
];
const WORKFLOWS =
  "heal|install|uninstall|restore|upgrade|renew-certificates|rotate-encryption-key|backup|trust|scale|adopt|verify|reclaim|maintain|stop|start";
const RESOURCES = String.raw`(?:deployments|secrets|blueprints|workflows|executions|events|node-instances|nodes)(?: (?:list|get|create|update|delete|cancel|resume|start))?|status|apply|plan|kubeconfig`;
const WORD = String.raw`[\w@/.:+=-]*\w`;
const OPTION = String.raw`(?:-[bdip]|--(?:file|machine|version|to|secret-file|passphrase-\w+)) (?:${WORD}|\.\.\.)|--[a-z][a-z-]*`;
const NAME = `(?:${WORKFLOWS}|${RESOURCES})\\b`;
/** Without backticks, a command follows a colon or "run", and ends before a word that continues the sentence. */
const COMMAND = new RegExp(
  String.raw`\`kubewright (${NAME}[^\`]*)\`|(?<=: |&& |[Rr]un |^\s*)kubewright (${NAME}(?: (?:${OPTION}|(?!(?:and|or|then|again|first|to|if|on)\b)${WORD}|\.\.\.))*)`.replaceAll(
    "\\`",
    "`",
  ),
  "gm",
);
/** Options that are parameters of a workflow too. Those of other programs, such as kubeadm, stay as they are. */
const PARAMETER =
  /(?<=^|[\s(])--(force|ignore-failure|from-survivor|drain-timeout|passphrase-file|passphrase-secret|file)(?![\w=-])/g;
const CLI_ONLY: [RegExp, string][] = [
  [/Pass --update-if-exists to replace it\./, "Choose another name, or change that secret."],
  [/, or pass --force to forget it and leave the machines as they are/, ""],
  [/To agree, give the deployment's name as "confirm".*/, "To agree, choose Resume."],
  [/, with --blueprint-filename in cfy/, ""],
  [/\b(?:[Rr]un|Repeat) the (?:same )?command again/, "try again"],
];

function describe(command: string): string {
  const place = PLACES.find(([pattern]) => pattern.test(command))?.[1];
  if (place) return place;
  const [name = ""] = command.split(" ");
  const machine = /(?:^(?:heal|trust)|--machine) (?!-|MACHINE)(\S+)/.exec(command)?.[1];
  const parameters = command.match(PARAMETER) ?? [];
  const details = [machine && `for ${machine}`, parameters.length > 0 && `with ${parameters.join(" and ")}`];
  return [`the workflow ${name.replaceAll("-", " ")}`, ...details].filter(Boolean).join(" ");
}

export function inPageTerms(text: string): string {
  return CLI_ONLY.reduce((result, [pattern, words]) => result.replace(pattern, words), text)
    .replace(COMMAND, (_, quoted?: string, bare?: string) => describe(quoted ?? bare ?? ""))
    .replace(/(?: with:?|:) (?=the Secrets page)/g, " on ")
    .replace(/\b(run|Run): (?=the workflow|an update)/g, "$1 ")
    .replace(/ && (?=the workflow)/g, ", then ")
    .replace(/`[^`]*`|[^`]+/g, (part) =>
      part.startsWith("`") ? part : part.replace(PARAMETER, (_, name: string) => name.replaceAll("-", "_")),
    )
    .replace(/(?<=^|\. )(?:the (?=workflow |[A-Z]|list )|try again)/gm, (word) => `T${word.slice(1)}`);
}

/** The cause in one line. A first line that only counts or announces problems says nothing by itself. */
export function causeOf(error: string): string {
  const [first = "", second] = inPageTerms(error)
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  return second && /problems? found|:$/.test(first) ? `${first} ${second}` : first;
}
