/**
 * Loaded before the CLI, it appends each remote command to the file that KUBEWRIGHT_TRACE names: its start and its
 * length in seconds, its machine and its step, with tabs between them. It is JavaScript, so that it needs no loader.
 */
import { subscribe } from "node:diagnostics_channel";
import { appendFileSync } from "node:fs";

const commands = [];
const seconds = (milliseconds) => (milliseconds / 1000).toFixed(2);

subscribe("kubewright:command", (command) => commands.push({ ...command, ended: performance.now() }));

process.on("exit", () => {
  const rows = commands
    .sort((a, b) => a.began - b.began)
    .map(({ began, ended, address, step }) => [seconds(began), seconds(ended - began), address, step].join("\t"));
  const { user, system } = process.cpuUsage();
  const cost = `${seconds(performance.now())} s, ${seconds((user + system) / 1000)} s of CPU`;
  const heading = `# ${process.argv[2]}: ${rows.length} commands, ${cost}`;
  appendFileSync(process.env.KUBEWRIGHT_TRACE, [heading, ...rows, ""].join("\n"));
});
