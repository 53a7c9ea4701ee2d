import assert from "node:assert/strict";
import { join } from "node:path";
import { afterEach, beforeEach, describe, it } from "mocha";
import { LocalSecrets } from "../../bridge/secrets/local.js";
import { everythingIn, Fixture } from "./fixture.js";

describe("a secret in the environment", () => {
  let f: Fixture;
  const inputs = { setting: { get_secret: "db.pass-word" } };
  beforeEach(() => {
    f = new Fixture();
    process.env.KUBEWRIGHT_SECRET_db_pass_word = "from the runner";
  });
  afterEach(() => {
    delete process.env.KUBEWRIGHT_SECRET_db_pass_word;
    return f.close();
  });

  it("reaches operations, is masked in events, and is not stored", async () => {
    let seen: unknown;
    f.on["app.create"] = (ctx) => ctx.logger.info(`It is ${String((seen = ctx.node.properties.setting))}`);
    await f.install(inputs);
    assert.equal(seen, "from the runner");
    assert.ok(f.manager.events.list().some(({ message }) => message === "It is [secret]"));
    assert.doesNotMatch(everythingIn(f.manager.home), /from the runner/);
    assert.deepEqual(f.manager.secrets.list(), []);
  });

  it("wins over the stored one in both engines, unless it is empty", async () => {
    const local = new LocalSecrets(join(f.folder, "cfy"));
    await local.set("db.pass-word", "stored");
    f.manager.secrets.create("db.pass-word", "stored");
    const read = async () => [f.manager.secrets.value("db.pass-word"), await local.get("db.pass-word")];
    assert.deepEqual(await read(), ["from the runner", "from the runner"]);
    process.env.KUBEWRIGHT_SECRET_db_pass_word = "";
    assert.deepEqual(await read(), ["stored", "stored"]);
  });

  it("is named as a way out when the secret is missing", async () => {
    process.env.KUBEWRIGHT_SECRET_db_pass_word = "";
    await assert.rejects(f.deploy(inputs), { code: "missing-secret", message: /KUBEWRIGHT_SECRET_db_pass_word/ });
  });
});
