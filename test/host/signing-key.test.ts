import assert from "node:assert/strict";
import fc from "fast-check";
import { generateKey, type PrivateKey, reformatKey, revokeKey } from "openpgp";
import type { Context } from "../../plugin/context.js";
import { readPublicKeys, trustRepository } from "../../plugin/host/packages/keys.js";
import { repositoryRepairs } from "../../plugin/host/packages/maintenance.js";
import { kubernetesRepository } from "../../plugin/host/packages/repositories.js";
import type { Survey } from "../../plugin/host/packages/survey.js";
import type { Host } from "../../plugin/ssh/host.js";
import { sh } from "../../plugin/ssh/shell.js";
import { factsOf, specWith } from "./fixture.js";
import { other, ours } from "./keys.js";

const DAY = 24 * 3600;
const base64 = (text: string) => Buffer.from(text).toString("base64");
const binaryOf = (armored: string) => Buffer.from(armored.split("\n").slice(2, -3).join(""), "base64");

describe("a key file", () => {
  const fingerprints = async (file: Buffer) => (await readPublicKeys(file)).map((key) => key.fingerprint);

  it("has the fingerprint that GnuPG gives it, however it was saved", async () => {
    for (const { fingerprint, armored } of [ours, other]) {
      for (const file of [armored, armored.replaceAll("\n", "\r\n"), `\uFEFF${armored}`, binaryOf(armored)]) {
        assert.deepEqual(await fingerprints(Buffer.from(file)), [fingerprint]);
      }
    }
  });

  it("is refused if it is cut short, or is a web page", async () => {
    for (const file of [binaryOf(other.armored).subarray(0, -5), Buffer.from("<html>"), Buffer.alloc(0)]) {
      await assert.rejects(readPublicKeys(file), /not an OpenPGP public key/);
    }
  });

  it("cannot be given another expiry by damage", async () => {
    const intact = binaryOf(other.armored);
    const [original] = await readPublicKeys(intact);
    const damaged = fc.asyncProperty(fc.nat(intact.length - 1), fc.nat(7), async (at, bit) => {
      const file = Buffer.from(intact);
      file[at] ^= 1 << bit;
      const keys = await readPublicKeys(file).catch(() => []);
      return keys.every(
        ({ fingerprint, expires }) => fingerprint === other.fingerprint && expires === original.expires,
      );
    });
    await fc.assert(damaged, { seed: 1, numRuns: 60 });
  });
});

describe("a repository's signing key", () => {
  const made = new Date(Date.now() - 1000 * DAY * 1000);
  const userIDs = [{ name: "packager" }];
  let privateKey: PrivateKey;
  let warnings: string[];
  before(async () => ({ privateKey } = await generateKey({ userIDs, date: made, format: "object" })));
  beforeEach(() => (warnings = []));

  /** A copy of the key that expires this many days from now. */
  const copy = async (days: number) =>
    (await reformatKey({ privateKey, userIDs, date: made, keyExpirationTime: (1000 + days) * DAY })).publicKey;
  const spec = () => specWith({}, { package_repository: { key_fingerprint: privateKey.getFingerprint() } });
  const repository = () => kubernetesRepository(spec(), factsOf(1));
  const urls = kubernetesRepository(specWith(), factsOf(1)).keyUrls;
  const [newest, previous, own] = [urls[0], urls[1], urls.at(-1)!];

  function machine(served: Record<string, string>): Host {
    const answers = Object.entries(served).map(([url, key]) => `key:${url} ${base64(key)}`);
    const logger = { warn: (text: string) => warnings.push(text) };
    return { run: async () => answers.join("\n"), logger } as unknown as Host;
  }
  const trust = (served: Record<string, string>) => trustRepository(machine(served), repository(), sh``);
  const daysLeft = async (served: Record<string, string>) => {
    const [{ expires }] = await readPublicKeys(Buffer.from((await trust(served)).key));
    return Math.round((expires - Date.now()) / DAY / 1000);
  };

  it("is looked for in the minors that are supported at the time, and in the cluster's own", () => {
    const minors = (day: string) =>
      kubernetesRepository(specWith(), factsOf(1), new Date(day)).keyUrls.map((url) => /v1\.(\d+)/.exec(url)![1]);
    assert.deepEqual(minors("2026-12-30"), ["38", "37", "36", "34"]);
    assert.deepEqual(minors("2028-05-01"), ["42", "41", "40", "34"]);
  });

  it("is the copy that lasts longest, wherever that is", async () => {
    const [expired, short, long] = [await copy(-1), await copy(40), await copy(700)];
    assert.equal(await daysLeft({ [newest]: expired, [previous]: long, [own]: short }), 700);
    assert.equal(await daysLeft({ [newest]: short, [own]: long }), 700);
    assert.equal(await daysLeft({ [newest]: "<html>Not found</html>", [own]: short }), 40);
    assert.equal(await daysLeft({ [own]: expired, [repository().keyPath]: long }), 700);
  });

  it("is refused with the day of its expiry if no copy is valid", async () => {
    const day = new Date(made.getTime() + 999 * DAY * 1000).toISOString().slice(0, 10);
    await assert.rejects(trust({ [newest]: await copy(-1), [own]: await copy(-400) }), {
      code: "repository-key-expired",
      message: new RegExp(`expired on ${day}`),
    });
  });

  it("is refused if any copy is revoked", async () => {
    const { publicKey: revoked } = await revokeKey({ key: privateKey });
    await assert.rejects(trust({ [newest]: revoked, [own]: await copy(700) }), /revoked/);
  });

  it("is refused if it is another, comes with another, or is not there", async () => {
    for (const key of [other.armored, (await copy(700)) + other.armored]) {
      const refusal = { code: "repository-key-mismatch", message: new RegExp(other.fingerprint) };
      await assert.rejects(trust({ [own]: key }), refusal);
    }
    await assert.rejects(trust({ [own]: privateKey.armor() }), /private key/);
    await assert.rejects(trust({ [repository().keyPath]: await copy(-1) }), { code: "repository-unreachable" });
  });

  describe("on a machine that installs nothing", () => {
    async function repairs(stored: string, served: Record<string, string>) {
      const survey = { ...factsOf(1), signingKeys: { kubernetes: base64(stored) } } as unknown as Survey;
      return (await repositoryRepairs({} as Context, machine(served), spec(), survey)).map(({ change }) => change);
    }

    it("is renewed once it has less than a month left", async () => {
      const served = { [newest]: await copy(700) };
      const renewal = ["renew the signing key /etc/apt/keyrings/kubewright-kubernetes.asc"];
      assert.deepEqual(await repairs(await copy(-1), served), renewal);
      assert.deepEqual(await repairs(await copy(20), served), renewal);
      assert.deepEqual(await repairs(await copy(40), served), []);
    });

    it("stays, with a warning, while there is no later copy", async () => {
      for (const days of [20, -1]) assert.deepEqual(await repairs(await copy(days), { [own]: await copy(days) }), []);
      assert.match(warnings.join("\n"), /no later copy is published yet\.\nCannot renew .* expired on/);
    });
  });
});
