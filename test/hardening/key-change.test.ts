import fc from "fast-check";
import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { changeKeys, type Goal, isSettled, type KeyHolder } from "../../plugin/hardening/key-change.js";
import { type Keyring, keyringOf, newKey, parseKeyring, renderKeyring } from "../../plugin/hardening/keyring.js";

const PLAIN = "plain";

interface Server {
  file?: Keyring;
  /** What the running API server has. One without the flag has nothing. */
  loaded?: Keyring;
}

class Killed extends Error {}

/** API servers that share an etcd. Between any two steps they write Secrets, and may take up their key files. */
class Model {
  readonly servers: Server[];
  /** The keys under which Secrets are stored. */
  stored: Set<string>;
  recorded: boolean;
  private stepsLeft = Infinity;

  constructor(
    count: number,
    encrypted: boolean,
    private readonly chance: () => boolean,
  ) {
    const keyring = encrypted ? keyringOf(newKey()) : undefined;
    this.servers = Array.from({ length: count }, () => ({ file: keyring, loaded: keyring }));
    this.stored = new Set([keyring?.writer ?? PLAIN]);
    this.recorded = encrypted;
  }

  /** A master that joins copies another's file, and has the flag if the cluster's configuration does. */
  join(): void {
    const { file } = this.servers[this.chance() ? 0 : this.servers.length - 1]!;
    assert.ok(file || !this.recorded, "A new master would get the flag without the file");
    this.servers.push({ file, loaded: this.recorded ? file : undefined });
    this.passTime();
  }

  /** It is killed after that many steps. */
  async change(goal: Goal, steps = Infinity): Promise<void> {
    this.stepsLeft = steps;
    const record = (encrypted: boolean) => this.step(() => (this.recorded = encrypted));
    const rewriteSecrets = (writer = PLAIN) =>
      this.step(() => {
        assert.equal(this.servers[0]!.loaded?.writer ?? PLAIN, writer);
        this.stored = new Set([writer]);
      });
    await changeKeys({ masters: this.holders(), record, rewriteSecrets, log: () => undefined }, goal).catch((error) => {
      if (!(error instanceof Killed)) throw error;
    });
  }

  holders(): KeyHolder[] {
    return this.servers.map((server) => {
      const store = (keyring: Keyring) => this.step(() => (server.file = parseKeyring(renderKeyring(keyring))));
      return {
        keyring: server.file,
        hasFlag: Boolean(server.loaded),
        store,
        load: async (keyring) => {
          await store(keyring);
          assert.ok(server.loaded, "An API server without the flag would never report a reload");
          await this.step(() => (server.loaded = server.file));
        },
        setFlag: (on) => this.step(() => (server.loaded = on ? server.file : undefined)),
        deleteKeys: () => this.step(() => (server.file = undefined)),
      };
    });
  }

  private async step(effect: () => unknown): Promise<void> {
    while (this.chance()) await Promise.resolve();
    if (this.stepsLeft-- <= 0) throw new Killed();
    effect();
    this.passTime();
  }

  private passTime(): void {
    for (const server of this.servers) {
      this.stored.add(server.loaded?.writer ?? PLAIN);
      if (server.loaded && this.chance()) server.loaded = server.file;
      this.stored.add(server.loaded?.writer ?? PLAIN);
    }
    // The file counts too, since an API server may restart at any time.
    for (const keyring of this.servers.flatMap(({ file, loaded }) => (loaded ? [file, loaded] : [undefined]))) {
      const readable = [
        ...(keyring?.keys.map(({ name }) => name) ?? []),
        ...(keyring?.changing === false ? [] : [PLAIN]),
      ];
      for (const key of this.stored) assert.ok(readable.includes(key), `A master cannot read what is under ${key}`);
    }
  }
}

describe("a change of the encryption keys", () => {
  const goal = fc.constantFrom<Goal>("on", "off", "new key");

  it("keeps every Secret readable for every master, however often it is killed, turned round or joined", async () => {
    const attempt = fc.record({ goal, steps: fc.nat(25), joins: fc.boolean() });
    const cluster = fc.record({ count: fc.integer({ min: 1, max: 3 }), encrypted: fc.boolean() });
    const chances = fc.infiniteStream(fc.noBias(fc.boolean()));
    const property = fc.asyncProperty(cluster, fc.array(attempt, { maxLength: 4 }), goal, chances, async (...given) => {
      const [{ count, encrypted }, attempts, last, stream] = given;
      const model = new Model(count, encrypted, () => stream.next().value as boolean);
      for (const { goal, steps, joins } of attempts) {
        // Only a cluster that has keys is turned off.
        if (goal !== "off" || model.recorded) await model.change(goal, steps);
        if (joins) model.join();
      }
      if (last === "off" && !model.recorded) return assert.deepEqual([...model.stored], [PLAIN]);
      await model.change(last);
      assert.equal(model.recorded, last !== "off");
      assert.deepEqual([...model.stored], [model.servers[0]!.file?.writer ?? PLAIN]);
      if (last === "off") assert.ok(model.servers.every(({ file, loaded }) => !file && !loaded));
      else assert.ok(isSettled(model.holders()));
    });
    await fc.assert(property, { seed: 1, numRuns: 400 });
  });

  it("is seen as unfinished wherever it is killed, until only the new key is left", async () => {
    for (let steps = 1; steps <= 14; steps++) {
      const model = new Model(2, true, () => false);
      await model.change("new key", steps);
      const names = new Set(model.servers.flatMap(({ file }) => file!.keys.map(({ name }) => name.slice(0, 5))));
      assert.equal(isSettled(model.holders()), !names.has("key-1"), `after ${steps} steps`);
    }
  });
});

describe("the key file", () => {
  const text = renderKeyring(keyringOf(newKey()));

  it("is not taken for ours once it has been edited or damaged", () => {
    assert.ok(parseKeyring(text));
    const edits = [
      text.replace("- secrets", "- secrets\n      - configmaps"),
      text.replace("secretbox", "aescbc"),
      text.replace(/key-1-\w+/, "mine"),
      text.slice(0, -10),
      "",
    ];
    for (const edited of edits) assert.equal(parseKeyring(edited), undefined, edited);
  });
});
