import { createInterface } from "node:readline/promises";
import type { Properties } from "../plugin/context.js";
import { isKubewrightError, KubewrightError, messageOf, type Problem } from "../plugin/errors.js";
import type { Plan } from "../orchestrator/dsl/plan.js";
import { readStreamText } from "../orchestrator/dsl/text.js";
import { readInputs } from "../orchestrator/inputs/read.js";
import { Manager } from "../orchestrator/manager/manager.js";
import { inventoryKind } from "./inventory/read.js";
import type { Flags } from "./options.js";
import { colors, printable } from "./text.js";

/** One command's flags, its Manager and its output. */
export class Session {
  #manager: Manager | undefined;
  #hasPrinted = false;
  readonly #agreed = new Set<string>();
  #standardInput: string | undefined;
  locations: Record<string, string> = {};
  /** Whether -i named a file, and not only pairs. It is known once `inputs` has run. */
  hasInputsFile = false;

  constructor(readonly flags: Flags) {}

  get manager(): Manager {
    return (this.#manager ??= new Manager());
  }

  async run(action: () => Promise<void> | void): Promise<void> {
    try {
      if ([this.flags.inputs, this.flags.parameters].flat().includes("-")) {
        this.#standardInput = await readStreamText(process.stdin, "Standard input");
      }
      await action();
    } catch (error) {
      const problem = isKubewrightError(error) ? this.locate(error.problem) : undefined;
      const body = { message: messageOf(error), error_code: problem?.code ?? "internal-error", server_traceback: null };
      if (this.flags.json && !this.#hasPrinted) this.result({ ...body, problems: problem ? [problem] : [] }, () => "");
      throw problem ? new KubewrightError(problem, { cause: error }) : error;
    } finally {
      await this.#manager?.close();
    }
  }

  /** The command's answer: JSON, or text. */
  result(value: unknown, text: () => string): void {
    this.#hasPrinted = true;
    const output = this.flags.json ? JSON.stringify(value, null, 2) : text();
    if (output) process.stdout.write(output.endsWith("\n") ? output : `${output}\n`);
  }

  /** Progress and remarks. With --json they go to standard error. */
  say(text: string): void {
    (this.flags.json ? process.stderr : process.stdout).write(`${text}\n`);
  }

  warn(text: string): void {
    process.stderr.write(`${colors.yellow("warning:")} ${printable(text)}\n`);
  }

  /** Puts the file and line of the input at fault before a problem's message. */
  locate(problem: Problem): Problem {
    const location = this.locations[problem.input?.split(/[.[]/)[0] ?? ""];
    return location ? { ...problem, message: `${location}: ${problem.message}` } : problem;
  }

  inputs(plan: Pick<Plan, "inputs" | "data_types">, stored?: Properties): Properties {
    const files = new Map<string, string>();
    const onFile = (text: string, name: string): void => void files.set(name, text);
    const options = { dataTypes: plan.data_types, stored, standardInput: this.#standardInput, onFile };
    try {
      const { values, locations } = readInputs(this.flags.inputs ?? [], plan.inputs, options);
      this.locations = locations;
      this.hasInputsFile = files.size > 0;
      return values;
    } catch (error) {
      files.forEach(refuseInventory);
      throw error;
    }
  }

  parameters(definitions: Plan["inputs"]): Properties {
    const options = { allowUnknown: true, standardInput: this.#standardInput };
    return readInputs(this.flags.parameters ?? [], definitions, options).values;
  }

  /** The named deployment, or the only one. */
  deploymentId(operand?: string): string {
    const { deploymentId } = this.flags;
    if (operand && deploymentId && operand !== deploymentId) {
      misuse(`Two deployments are named: ${operand} and ${deploymentId}.`, "Name one.");
    }
    const named = operand ?? deploymentId;
    if (named !== undefined) return this.manager.deployments.get(named).id;
    const [only, ...others] = this.manager.deployments.list().map(({ id }) => id);
    if (only === undefined) {
      const advice =
        "`kubewright apply -i FILE` makes one. For a cluster that runs already, so does `kubewright plan -i FILE`.";
      throw new KubewrightError({
        code: "not-found",
        message: `There is no deployment in ${this.manager.home}.`,
        advice,
      });
    }
    if (others.length > 0)
      misuse(`There are several deployments: ${[only, ...others].join(", ")}.`, "Choose one with -d.");
    return only;
  }

  get hasTerminal(): boolean {
    return Boolean(process.stdin.isTTY);
  }

  /** --yes stands for the deployment's name. Otherwise only a person at a terminal can give it. */
  async confirm(deploymentId: string, losses: string[]): Promise<string | undefined> {
    // The workflows of an apply each ask for their part of its plan.
    if (this.flags.yes || losses.every((loss) => this.#agreed.has(loss))) return deploymentId;
    if (!this.hasTerminal) return undefined;
    process.stderr.write(`${printable(losses.join("\n"))}\n`);
    const answer = await this.ask(`Type the deployment's name (${deploymentId}) to go on: `);
    if (answer === deploymentId) for (const loss of losses) this.#agreed.add(loss);
    return answer;
  }

  /** Undefined when standard input ends without an answer. */
  async ask(question: string): Promise<string | undefined> {
    const reader = createInterface({ input: process.stdin, output: process.stderr });
    const ended = new Promise<undefined>((resolve) => reader.once("close", () => setImmediate(resolve, undefined)));
    const answer = await Promise.race([reader.question(question).catch(() => undefined), ended]);
    reader.close();
    if (answer === undefined || !process.stdin.isTTY) process.stderr.write("\n");
    return answer?.trim();
  }
}

function refuseInventory(text: string, name: string): void {
  const kind = inventoryKind(text);
  const from = name === "stdin" ? "FILE" : name;
  if (kind)
    misuse(`${name} is ${kind}, and -i takes inputs.`, `Make them from it with \`kubewright init --from ${from}\`.`);
}

export function misuse(message: string, advice: string): never {
  throw new KubewrightError({ code: "usage", message, advice });
}

/** Calls `handler` at Ctrl-C and its kin, until the returned function is called. */
export function onInterrupt(handler: () => void): () => void {
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  for (const signal of signals) process.on(signal, handler);
  return () => signals.forEach((signal) => process.off(signal, handler));
}
