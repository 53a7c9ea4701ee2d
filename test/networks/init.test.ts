import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { init } from "../../cli/init.js";
import type { Flags } from "../../cli/options.js";
import { Session } from "../../cli/session.js";
import { Sandbox } from "../host/fixture.js";

describe("init and the network", () => {
  const box = new Sandbox();

  /** With `network`, it runs at a terminal where the user types that. */
  async function run(flags: Flags, network?: string): Promise<{ file: string; said: string }> {
    let said = "";
    const session = Object.assign(
      Object.defineProperty(new Session(flags), "hasTerminal", { value: network !== undefined }),
      {
        result: (_data: unknown, text: () => string) => void (said = text()),
        ask: async (question: string) =>
          /network/.test(question) ? network : /masters/.test(question) ? "192.0.2.1" : "",
      },
    );
    await init(session, box.path("inputs.yaml"));
    return { file: box.read("inputs.yaml"), said };
  }

  it("keeps Weave as the default, and says in the file and on the screen what to choose instead", async () => {
    const { file, said } = await run({ masters: "192.0.2.1" });
    assert.match(file, /^# For a cluster that must last.*flannel.*\nnetwork: weave$/m);
    assert.match(said, /must last, set network to flannel, calico or cilium/);
  });

  it("takes the answer, and has no advice for a maintained network", async () => {
    const { file, said } = await run({}, "cilium");
    assert.match(file, /^network: cilium$/m);
    assert.doesNotMatch(file + said, /must last/);
  });

  it("refuses an answer that names no network", () => assert.rejects(run({}, "flanel"), /no network "flanel"/));
});
