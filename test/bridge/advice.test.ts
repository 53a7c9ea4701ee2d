import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "mocha";
import { inTermsOfCloudify } from "../../bridge/advice.js";
import { packageRoot } from "../../plugin/home.js";

const setting = { deploymentId: "prod", onManager: true, secretPrefix: "a_", hosts: { "10.0.0.5": "worker_host_x1" } };
const START = "cfy executions start";

describe("advice under Cloudify", () => {
  const cases = {
    "See `kubewright status`, and run `kubewright heal`.": `See \`${START} check_status -d prod\`, and run \`${START} heal -d prod\`.`,
    "Then run: kubewright trust 10.0.0.5 -d prod && kubewright heal -d prod": `Then run: ${START} trust -d prod -p machine=10.0.0.5 && ${START} heal -d prod`,
    "First:\n  kubewright scale workers -1 --machine 10.0.0.5 -d prod": `First:\n  ${START} scale -d prod -p scalable_entity_name=workers -p delta=-1 -p include_instances=worker_host_x1`,
    "If they are gone: kubewright restore --from-survivor, or wait.": `If they are gone: ${START} restore -d prod -p from_survivor=true, or wait.`,
    "Run: kubewright adopt BLUEPRINT -d prod -i INPUTS": `Run: ${START} adopt -d prod`,
    "Run `kubewright heal --force`.": `Run \`${START} heal -d prod -p force=true --allow-custom-parameters\`.`,
    "Then run: kubewright deployments update prod -i INPUTS": "Then run: cfy deployments update prod -i INPUTS",
    "Create it: kubewright secrets create ssh_key": "Create it: cfy secrets create ssh_key --hidden-value -f FILE",
    "kubewright kubeconfig -d prod --merge": "cfy secrets get a_kubeconfig",
    "x.kwb is not a kubewright backup.": "x.kwb is not a kubewright backup.",
    "Make one with `kubewright bundle`.": "Make one with `kubewright bundle`.",
  };
  for (const [text, expected] of Object.entries(cases))
    it(`rewrites: ${text.replace("\n", " ")}`, () => assert.equal(inTermsOfCloudify(text, setting), expected));

  it("names the blueprint and the local secrets in local mode", () => {
    const text = "Run: kubewright secrets create key && kubewright heal";
    const expected = `Run: kubewright plugin secrets set key && ${START} heal -b prod`;
    assert.equal(inTermsOfCloudify(text, { ...setting, onManager: false }), expected);
  });

  it("leaves no command in any operation's advice that needs the embedded engine", () => {
    const files = ["plugin", "scripts"].flatMap((folder) =>
      readdirSync(join(packageRoot(), folder), { recursive: true, encoding: "utf8" })
        .filter((name) => name.endsWith(".ts"))
        .map((name) => join(packageRoot(), folder, name)),
    );
    const lines = files.flatMap((file) => readFileSync(file, "utf8").split("\n"));
    const left = lines
      .filter((line) => !/^\s*(\/?\*|\/\/)/.test(line))
      .map((line) => inTermsOfCloudify(line.replace(/\$\{[^}]*\}/g, "X").replaceAll("\\`", "`"), setting))
      // A verb such as "relies" begins a sentence, and no command.
      .filter((line) =>
        /(`|: |&& )kubewright (?!bundle|plugin|\w+s\b(?<!status|secrets|logs|executions|deployments|workflows|events))[a-z]/.test(
          line,
        ),
      );
    assert.deepEqual(left, []);
  });
});
