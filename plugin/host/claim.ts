import { KubewrightError } from "../errors.js";
import { awaitRunningStep, type Host } from "../ssh/host.js";
import { lines } from "../ssh/shell.js";
import { Answers } from "./system/answers.js";
import { claimMachine, describeOwner, ownerAdvice, parseMarker } from "./system/marker.js";
import { parseSurvey, printSurvey, type Survey } from "./packages/survey.js";
import type { HostSpec } from "./system/spec.js";

/** Marks the machine as this cluster's before anything else on it changes, and learns what it has. */
export async function claimAndSurvey(host: Host, spec: HostSpec): Promise<Survey> {
  const step = "claim the machine";
  const stdout = await host.run(step, lines([claimMachine(spec), awaitRunningStep, printSurvey(spec)]));
  const answers = new Answers(stdout);
  if (!answers.has("refused")) return parseSurvey(stdout);
  throw new KubewrightError({
    code: "machine-claimed",
    host: host.address,
    step,
    message: describeOwner(parseMarker(answers.text("marker"))),
    advice: ownerAdvice,
  });
}
