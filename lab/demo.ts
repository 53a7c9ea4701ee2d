/** `npm run demo`: one master and two workers in the lab, installed as real machines would be. */
import { join } from "node:path";
import pc from "picocolors";
import { messageOf } from "../plugin/errors.js";
import { execInLab } from "./enter.js";
import { removeTree } from "./system/files.js";
import { listHosts } from "./hosts/lifecycle.js";
import { kubectlOn } from "./hosts/shell.js";
import { addPools, labUp } from "./lab.js";
import { cliCommand, DEFAULT_VERSION, INPUTS_FILE, STATE } from "./system/layout.js";
import { requireRoot } from "./system/requirements.js";

const MASTER = 1;
const WORKERS = [2, 3];
const SPARE = 4;
/** The deployment's records are kept with its hosts, so that `lab down` removes both. */
const DEMO_HOME = join(STATE, "demo");
const CLI = "dist/bin/kubewright.js";
const INSTALL = ["install", "blueprints/cluster.yaml", "-d", "demo", "-i", INPUTS_FILE];
const VERIFY = ["verify", "-d", "demo"];

function heading(text: string): void {
  console.log(`\n${pc.bold(text)}`);
}

function nextSteps(home: string): string {
  const sudo = process.env.SUDO_USER ? "sudo " : "";
  return `
  lab() { ${sudo}env "PATH=$PATH" KUBEWRIGHT_HOME='${home}' node ${CLI} lab "$@"; }

  lab ssh ${MASTER} -- sudo kubectl get pods -A
  lab exec -- ${CLI} status -d demo
  lab exec -- ${CLI} scale workers 3 -d demo   # joins the spare
  lab exec --publish 8080 -- ${CLI} serve      # the dashboard

The dashboard is then at http://127.0.0.1:8080. Sign in as admin, with the password that serve prints the first time.

To clean up:

  lab down           # hosts, network${home === DEMO_HOME ? " and the deployment's records" : ""}
  lab down --purge   # the cache too
`;
}

async function demo(): Promise<void> {
  requireRoot();
  const home = (process.env.KUBEWRIGHT_HOME ||= DEMO_HOME);

  heading("1/3 Starting the lab: a master, two workers and a spare, on a sealed network");
  await labUp([DEFAULT_VERSION], (line) => console.log(line));
  if (!listHosts().includes(MASTER)) await removeTree(DEMO_HOME);
  await addPools({ masters: [MASTER], workers: WORKERS, spareWorkers: [SPARE] });

  heading(`2/3 kubewright ${INSTALL.join(" ")}`);
  if ((await execInLab([...cliCommand(), ...INSTALL])) !== 0) throw new Error("The install failed.");
  console.log(`\n${await kubectlOn(MASTER, ["get", "nodes"])}`);

  heading(`3/3 kubewright ${VERIFY.join(" ")}`);
  if ((await execInLab([...cliCommand(), ...VERIFY])) !== 0) throw new Error("The cluster does not work.");

  heading(`The cluster is up, after ${Math.round(process.uptime())} s. Try next:`);
  console.log(nextSteps(home));
}

try {
  await demo();
} catch (error) {
  console.error(`\n${pc.red("error:")} ${messageOf(error)}`);
  console.error(`To start afresh, run "node ${CLI} lab down" as root, then the demo again.`);
  process.exitCode = 1;
}
