import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { describe, it } from "mocha";
import { causeOf, inPageTerms } from "../../dashboard/api/wording.js";

describe("advice on the page", () => {
  const cases = {
    "See `kubewright status`, and run `kubewright heal`.": "See the Overview tab, and run the workflow heal.",
    "To pass over the budget: kubewright heal 10.0.0.5 --force":
      "To pass over the budget: the workflow heal for 10.0.0.5 with force",
    "Then run: kubewright trust 10.0.0.5 -d a && kubewright heal -d a":
      "Then run the workflow trust for 10.0.0.5, then the workflow heal",
    "To go on without the machine, add --ignore-failure.": "To go on without the machine, add ignore_failure.",
    "Correct the inputs and run the command again.": "Correct the inputs and try again.",
    "`kubewright secrets list` shows what there is.": "The Secrets page shows what there is.",
    "Run `kubeadm reset --force` there.": "Run `kubeadm reset --force` there.",
    "x.kwb is not a kubewright backup.": "x.kwb is not a kubewright backup.",
  };
  for (const [text, expected] of Object.entries(cases))
    it(`rewrites: ${text}`, () => assert.equal(inPageTerms(text), expected));

  it("leaves no command in the engine's or an operation's messages that the page has a view for", () => {
    const lines = ["plugin", "scripts", "orchestrator", "server"]
      .flatMap((folder) =>
        readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => `${folder}/${name}`),
      )
      .filter((file) => file.endsWith(".ts"))
      .flatMap((file) => readFileSync(file, "utf8").split("\n"))
      .filter((line) => !/^\s*(\/?\*|\/\/)/.test(line));
    const texts = lines.flatMap((line) => line.replace(/\$\{[^}]*\}/g, "X").match(/"[^"]*"|`(?:\\`|[^`])*`/g) ?? []);
    const left = texts
      .map((text) => inPageTerms(text.slice(1, -1).replaceAll("\\`", "`")))
      .filter((text) =>
        /(^|`|: |&& )kubewright (heal|status|scale|upgrade|restore|\w*install|secrets|deployments|executions)\b/.test(
          text,
        ),
      );
    assert.deepEqual(left, []);
  });

  it("gives the first problem, and not only their number", () => {
    assert.equal(
      causeOf("1 problem found.\n  10.0.0.5: swap is on.\nTurn it off."),
      "1 problem found. 10.0.0.5: swap is on.",
    );
  });
});
