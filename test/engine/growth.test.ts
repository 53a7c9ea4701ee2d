import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { afterEach, beforeEach, describe, it } from "mocha";
import { applyEdits, type Edit, editsBetween } from "../../orchestrator/store/edits.js";
import { Store } from "../../orchestrator/store/store.js";
import type { Context, Properties } from "../../plugin/context.js";
import { KubewrightError, Retry } from "../../plugin/errors.js";
import { blueprint, Fixture } from "./fixture.js";

function wide(fields?: Properties): object {
  const document = blueprint(fields);
  const policies = document.policies as { pool: { properties: Properties } };
  policies.pool.properties.max_instances = 1000;
  return document;
}

const hubOf = (ctx: Context): string => ctx.targets.find(({ node }) => node.id === "hub")!.instanceId;

describe("the edits between two documents", () => {
  it("turn the one into the other, with its keys in order", () => {
    const key = fc.constantFrom("a", "b", "c", "1", "0", "__proto__", "constructor");
    const { value } = fc.letrec<{ value: string }>((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom("null", "0", "1", '"a"', "[]", '[{"a":1,"b":2}]', '[{"b":2,"a":1}]'),
        {
          weight: 4,
          arbitrary: fc
            .array(fc.tuple(key, tie("value")), { maxLength: 4 })
            .map((pairs) => `{${pairs.map(([name, item]) => `"${name}":${item}`).join()}}`),
        },
      ),
    }));
    const holds = (before: string, after: string): void => {
      const stored = JSON.stringify(editsBetween(JSON.parse(before), JSON.parse(after)));
      const result: unknown = applyEdits(JSON.parse(before), JSON.parse(stored) as Edit[]);
      assert.equal(JSON.stringify(result), JSON.stringify(JSON.parse(after)));
    };
    fc.assert(fc.property(value, value, holds), { seed: 1, numRuns: 3000 });
  });
});

describe("a deployment of many instances", () => {
  let fixture: Fixture;
  let other: Store;
  beforeEach(() => {
    fixture = new Fixture();
    other = new Store(`${fixture.folder}/home`);
  });
  afterEach(async () => {
    other.close();
    await fixture.close();
  });
  const format = (): unknown => other.db.sql<Properties>("PRAGMA user_version").get()?.user_version;
  const storedHub = (): Properties => other.instances.get(fixture.ids("hub")[0]!).runtime_properties;

  /** Each app adds to its own entry in the hub, one app at a time, so that no two writes share a commit. */
  function takeNotes(afterEach: (written: Properties) => void = () => undefined): void {
    fixture.on["hub.create"] = async (ctx) => {
      const { instances } = await ctx.deployment();
      const entries = instances.map(({ id }) => [id, { text: "x".repeat(200) }]);
      await ctx.updateTarget(ctx.instance.id, (properties) => Object.assign(properties, Object.fromEntries(entries)));
    };
    let last: Promise<unknown> = Promise.resolve();
    fixture.on["app.start"] = (ctx) =>
      (last = last.then(async () => {
        for (const note of [{ busy: true }, { busy: undefined, result: null }, { done: true }]) {
          await ctx.updateTarget(hubOf(ctx), (properties) => Object.assign(properties[ctx.instance.id]!, note));
          afterEach(await ctx.readTarget(hubOf(ctx)));
        }
      }));
  }

  it("writes no more bytes for each of 100 instances than for each of 20", async () => {
    other.db.sql("CREATE TABLE written (bytes INTEGER)").run();
    for (const [name, event, column] of [
      ["whole", "UPDATE ON instances", "doc"],
      ["part", "INSERT ON edits", "edits"],
    ]) {
      const count = `INSERT INTO written VALUES (length(NEW.${column}))`;
      other.db.sql(`CREATE TRIGGER ${name} AFTER ${event} WHEN NEW.id LIKE 'hub%' BEGIN ${count}; END`).run();
    }
    takeNotes();
    const bytesEach = async (count: number): Promise<number> => {
      other.db.sql("DELETE FROM written").run();
      await fixture.install({ count }, wide());
      fixture.manager.deployments.delete("d", { force: true });
      fixture.manager.blueprints.delete("b");
      return other.db.sql<{ bytes: number }>("SELECT total(bytes) AS bytes FROM written").get()!.bytes / count;
    };
    const [few, many] = [await bytesEach(20), await bytesEach(100)];
    assert.ok(few > 0 && many <= few * 1.1, `${few} bytes for each of 20, and ${many} for each of 100`);
  });

  it("shows each change to another process at once, and ends in the format of earlier releases", async () => {
    const formats = new Set();
    takeNotes((written) => {
      assert.equal(JSON.stringify(storedHub()), JSON.stringify(written));
      formats.add(format());
    });
    await fixture.install({ count: 12 }, wide());
    assert.ok(formats.has(2));
    assert.equal(format(), 1);
    const [row] = other.db.sql<{ doc: string }>("SELECT doc FROM instances WHERE id LIKE 'hub%'").all();
    assert.equal(row?.doc.match(/"result":null,"done":true/g)?.length, 12);
  });

  it("keeps the edits of a process that was killed, and the next workflow merges them", async () => {
    takeNotes();
    await fixture.install({ count: 12 }, wide());
    // As an earlier release made it.
    other.db.sql("DROP TABLE edits").run();
    const hub = other.instances.get(fixture.ids("hub")[0]!);
    for (const step of [1, 2, 3]) {
      Object.assign(hub, { version: hub.version + 1, runtime_properties: { ...hub.runtime_properties, step } });
      other.instances.amend(hub);
    }
    assert.deepEqual([format(), fixture.instances("hub")[0]?.runtime_properties.step], [2, 3]);
    await fixture.run("start", { node_ids: ["host"] });
    assert.deepEqual([format(), storedHub().step], [1, 3]);
  });

  it("loses nothing when a commit fails", async () => {
    takeNotes();
    await fixture.install({ count: 12 }, wide());
    const hub = other.instances.get(fixture.ids("hub")[0]!);
    const set = (key: string): void => {
      Object.assign(hub, { version: hub.version + 1, runtime_properties: { ...hub.runtime_properties, [key]: 1 } });
      other.instances.amend(hub);
    };
    set("first");
    assert.throws(() => other.db.now(() => (set("second"), assert.fail("the disk is full"))));
    set("third");
    assert.deepEqual(Object.keys(storedHub()).slice(-3), ["first", "second", "third"]);
  });

  describe("that wait in a queue", () => {
    /** The retry is due only after an hour, so a wake-up that is lost stops the test. */
    function takeTurns(size: number, work: (ctx: Context) => unknown = () => setImmediate()): { most: number } {
      const seen = { most: 0 };
      fixture.on["app.start"] = async (ctx) => {
        const add = (step: number): Promise<number | false> =>
          ctx.updateTarget(hubOf(ctx), (properties) => {
            const holders = Number(properties.holders ?? 0) + step;
            return holders <= size && (properties.holders = holders);
          });
        const holders = await add(1);
        if (holders === false) throw new Retry("Waiting", 3600, "turn");
        seen.most = Math.max(seen.most, holders);
        await Promise.resolve(work(ctx)).finally(() => add(-1));
      };
      return seen;
    }
    const attempts = (): number => fixture.trace.filter((step) => step === "app.start").length;

    it("are each tried a few times, however many they are", async () => {
      const seen = takeTurns(3);
      await fixture.install({ count: 100 }, wide({ max_retries: -1 }));
      assert.equal(seen.most, 3);
      assert.ok(attempts() <= 5 * 100, `${attempts()} attempts`);
    });

    it("all go on once there is no more need to wait, though nothing has changed", async () => {
      const waited = new Set<string>();
      fixture.on["app.start"] = async (ctx) => {
        if (waited.has(ctx.instance.id)) return;
        waited.add(ctx.instance.id);
        throw new Retry("Waiting", waited.size === 1 ? 0.2 : 3600, "turn");
      };
      await fixture.install({ count: 10 }, wide({ max_retries: -1 }));
      assert.equal(attempts(), 20);
    });

    it("all give up when one fails", async () => {
      takeTurns(1, () => Promise.reject(new KubewrightError({ code: "unhealthy", message: "Broken." })));
      await assert.rejects(fixture.install({ count: 20 }, wide({ max_retries: -1 })), /Broken/);
    });
  });
});
