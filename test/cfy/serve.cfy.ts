import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { ManagerSecrets } from "../../bridge/secrets/manager.js";
import { fails, PASSWORD, until, Workplace } from "./cloudify.js";

describe("the real cfy against kubewright serve", () => {
  let place: Workplace;
  let url: string;
  let blueprint: string;
  const cfy = (line: string, ...more: string[]) => place.cfy(...line.split(" "), ...more);
  const json = async (line: string) => JSON.parse(await cfy(line, "--json"));
  const refused = (line: string, ...more: string[]) => fails(place.start([...line.split(" "), ...more]));
  const acting = (kwargs: object) =>
    JSON.stringify({
      operation: "test.act",
      node_ids: ["base"],
      operation_kwargs: kwargs,
      allow_kwargs_override: true,
    });

  before(async () => {
    place = new Workplace();
    url = await place.serve();
    blueprint = place.fixture("small");
    await cfy("blueprints upload -b small", blueprint);
    await cfy("deployments create one -b small -i greeting=hi -i count=2");
    await cfy("executions start install -d one");
  });
  after(() => place.close());

  it("shows the status", async () => {
    assert.match(await cfy("status"), /kubewright\s+\|\s+Active/);
  });

  it("lists and shows blueprints and their inputs", async () => {
    assert.match(await cfy("blueprints list"), /small/);
    assert.match(await cfy("blueprints get small"), /Two nodes that touch no machine[^]*one/);
    assert.match(await cfy("blueprints inputs small"), /What the base says/);
    assert.match(await refused("blueprints delete small"), /one/);
    assert.match(await refused("blueprints upload -b small", blueprint), /409/);
  });

  it("shows deployments, with inputs in their declared types", async () => {
    assert.match(await cfy("deployments list"), /one.*small/);
    assert.deepEqual(await json("deployments inputs one"), { greeting: "hi", count: 2 });
    assert.match(await cfy("deployments outputs one"), /Value: hi/);
    assert.match(await cfy("deployments capabilities one"), /Value: hi/);
    assert.match(await cfy("workflows list -d one"), /heal[^]*scale|scale[^]*heal/);
    assert.match(await refused("deployments create two -b small -i greting=hi"), /greting/);
  });

  it("shows nodes and instances", async () => {
    assert.match(await cfy("nodes list -d one"), /base[^]*part/);
    assert.match(await cfy("nodes get base -d one"), /greeting:\s+hi/);
    const [base, ...others] = await json("node-instances list -d one -n base");
    assert.deepEqual([base.state, others], ["started", []]);
    assert.match(await cfy("node-instances get", base.id), /tally:\s+10/);
  });

  it("shows executions and their events", async () => {
    const [install] = await json("executions list -d one");
    assert.match(await cfy("executions get", install.id), /install.*completed/);
    assert.match(await cfy("events list", install.id), /the base says hi/);
    assert.doesNotMatch(await cfy("events list --no-logs", install.id), /the base says/);
  });

  it("fails when the execution does", async () => {
    assert.match(await refused("executions start execute_operation -d one -p", acting({ act: "refuse" })), /is wrong/);
    assert.match(await refused("executions start nothing -d one"), /nothing/);
  });

  it("cancels and resumes", async () => {
    const file = join(place.folder, "waiting");
    const running = place.start([
      "executions",
      "start",
      "execute_operation",
      "-d",
      "one",
      "-p",
      acting({ act: "wait", file }),
    ]);
    await until("the operation runs", () => existsSync(file));
    const { id } = (await json("executions list -d one")).at(-1);
    await cfy("executions cancel", id);
    await running.result;
    assert.match(await cfy("executions get", id), /cancelled/);
    await cfy("executions resume", id);
    await until("it has completed", async () => /completed/.test(await cfy("executions get", id)));
  });

  it("scales, heals and updates", async () => {
    const scaleIn = "executions start scale -d one -p scalable_entity_name=part -p delta=-1";
    assert.match(await refused(scaleIn), /Not confirmed[^]*-p confirm=one/);
    await cfy(scaleIn, "-p", "confirm=one");
    assert.equal((await json("node-instances list -d one -n part")).length, 1);
    await cfy("executions start heal -d one");
    assert.match(
      await cfy("deployments update one -i greeting=ahoy -i confirm=one --skip-reinstall"),
      /Successfully updated/,
    );
    assert.match(await cfy("deployments outputs one"), /Value: ahoy/);
  });

  it("manages secrets, and shares them with kubewright's CLI", async () => {
    await cfy("secrets create word -s first");
    assert.match(await refused("secrets create word -s again"), /409/);
    await cfy("secrets update word -s second");
    assert.match(await cfy("secrets get word"), /value:\s+second/);
    assert.match(await place.kubewright("secrets", "get", "word"), /second/);
    assert.match(await cfy("secrets list"), /made_by_operation[^]*word/);
    await cfy("secrets delete word");
    assert.match(await cfy("secrets get word"), /not found/);
  });

  it("serves the plugin's own secrets client", async () => {
    const login = { username: "admin", password: PASSWORD };
    const secrets = new ManagerSecrets({ urls: [url], tenant: "default_tenant", login });
    const won = await Promise.all(["a", "b", "c"].map((value) => secrets.create("raced", value)));
    assert.equal(won.filter(Boolean).length, 1);
    assert.equal(await secrets.get("raced"), "abc"[won.indexOf(true)]);
    await secrets.set("raced", "two\nlines");
    assert.equal(await secrets.get("raced"), "two\nlines");
    assert.ok((await secrets.keys()).includes("raced"));
    await secrets.delete("raced");
    await secrets.delete("raced");
    assert.equal(await secrets.get("raced"), undefined);
  });

  it("shares the setting of automatic heal with kubewright's CLI", async () => {
    await place.kubewright("auto-heal", "on", "--grace", "7");
    // This blueprint has no status to take, and the watch says so.
    await until("serve has looked", async () =>
      /Automatic heal cannot act/.test(await place.kubewright("events", "list")),
    );
    assert.deepEqual(JSON.parse(await place.kubewright("auto-heal", "off", "--json")), {
      enabled: false,
      grace_seconds: 7,
    });
  });

  it("says what is not offered", async () => {
    assert.match(await refused("users list"), /not offered/);
    assert.match(await refused("executions start heal -d one --queue"), /queue is not offered/);
  });

  it("installs and uninstalls in one command each, and deletes step by step", async () => {
    assert.match(await cfy("install -b whole", blueprint), /the base says hello/);
    assert.match(await refused("uninstall whole"), /removes whole[^]*-p confirm=whole/);
    await cfy("uninstall whole -p confirm=whole");
    assert.match(await refused("deployments delete one"), /400/);
    await cfy("executions start uninstall -d one -p confirm=one");
    await cfy("deployments delete one");
    await cfy("blueprints delete small");
    assert.deepEqual([await json("deployments list"), await json("blueprints list")], [[], []]);
  });
});
