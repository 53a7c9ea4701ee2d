import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { type Manifest, snapshotIn, verifyArchive, writeArchive } from "../../plugin/backup/archive.js";
import { CHUNK_BYTES, seal, TAG_BYTES, unseal } from "../../plugin/backup/encryption.js";
import { HEADER_BYTES } from "../../plugin/backup/header.js";
import { emptyRecord } from "../../plugin/cluster/record.js";

const PASSPHRASE = "crème brûlée à deux";
const SEALED = CHUNK_BYTES + TAG_BYTES;
const sha256 = (bytes: Buffer): Buffer => createHash("sha256").update(bytes).digest();

describe("a backup archive", function () {
  this.timeout(300_000);
  const body = randomBytes(3 * CHUNK_BYTES + 5);
  const snapshot = Buffer.concat([body, sha256(body)]);
  const manifestFor = (content: Buffer): Manifest => ({
    takenAt: 1_800_000_000,
    deployment: "prod",
    snapshot: { bytes: content.length, sha256: sha256(content).toString("hex") },
    files: { "/etc/kubernetes/pki/ca.key": randomBytes(40_000).toString("base64") },
    record: { ...emptyRecord(), id: "one", version: "1.34.3" },
  });
  const manifest = manifestFor(snapshot);
  let folder: string, file: string, sound: Buffer;

  before(async () => {
    folder = mkdtempSync(join(tmpdir(), "kubewright-archive-"));
    file = join(folder, "sound.kwb");
    await writeArchive(file, PASSPHRASE, manifest, Readable.from([snapshot]));
    sound = readFileSync(file);
  });
  after(() => rmSync(folder, { recursive: true }));

  function refusal(bytes: Buffer, code: string): Promise<void> {
    writeFileSync(join(folder, "other.kwb"), bytes);
    return assert.rejects(verifyArchive(join(folder, "other.kwb"), PASSPHRASE), { code });
  }
  const flipped = (at: number): Buffer => Buffer.from(sound).fill(sound[at]! ^ 1, at, at + 1);

  it("gives back the manifest and the snapshot, however the passphrase's accents are encoded", async () => {
    assert.deepEqual(await verifyArchive(file, PASSPHRASE.normalize("NFD")), manifest);
    assert.ok((await buffer(snapshotIn(file, PASSPHRASE))).equals(snapshot));
  });

  it("is private, and shows none of its content", () => {
    assert.equal(statSync(file).mode & 0o777, 0o600);
    assert.ok(!sound.includes(body.subarray(70_000, 70_016)));
  });

  it("opens with the program that its documentation gives", () => {
    const program = /```js\n(.*?)```/s.exec(readFileSync("docs/backup.md", "utf8"))![1]!;
    writeFileSync(join(folder, "open.mjs"), program);
    writeFileSync(join(folder, "passphrase"), `${PASSPHRASE}\n`);
    execFileSync(process.execPath, ["open.mjs", file, "passphrase"], { cwd: folder });
    assert.deepEqual(JSON.parse(readFileSync(join(folder, "manifest.json"), "utf8")), manifest);
    assert.ok(readFileSync(join(folder, "snapshot.db")).equals(snapshot));
  });

  it("opens if an earlier release took a byte order mark for a part of its passphrase", async () => {
    const marked = join(folder, "marked.kwb");
    await writeArchive(marked, `\uFEFF${PASSPHRASE}`, manifest, Readable.from([snapshot]));
    assert.deepEqual(await verifyArchive(marked, PASSPHRASE), manifest);
  });

  it("tells a wrong passphrase from a damaged salt", async () => {
    await assert.rejects(verifyArchive(file, "another"), { code: "wrong-passphrase" });
    await refusal(flipped(20), "backup-damaged");
  });

  const damage: Record<string, () => Buffer> = {
    "a changed bit": () => flipped(HEADER_BYTES + 2 * SEALED + 9),
    "a cut at the end of a chunk": () => sound.subarray(0, HEADER_BYTES + 2 * SEALED),
    "a cut within the header": () => sound.subarray(0, 30),
    "a header alone": () => sound.subarray(0, HEADER_BYTES),
    "an added byte": () => Buffer.concat([sound, Buffer.of(0)]),
    "a missing chunk": () => Buffer.concat([sound.subarray(0, HEADER_BYTES), sound.subarray(HEADER_BYTES + SEALED)]),
  };
  for (const [what, make] of Object.entries(damage))
    it(`is refused for ${what}`, () => refusal(make(), "backup-damaged"));

  it("names a later format as such", async () => {
    const later = Buffer.from(sound).fill(3, 18, 19);
    sha256(later.subarray(0, HEADER_BYTES - 8)).copy(later, HEADER_BYTES - 8, 0, 8);
    await refusal(later, "backup-too-new");
  });

  it("refuses an empty file, another kind of file and a missing one", async () => {
    await refusal(Buffer.alloc(0), "backup-unreadable");
    await refusal(snapshot, "backup-unreadable");
    await assert.rejects(verifyArchive(join(folder, "none"), PASSPHRASE), { code: "backup-unreadable" });
  });

  it("is not written from a snapshot that fails etcd's checksum, is another, or breaks off", async () => {
    const write = (described: Buffer, source: AsyncIterable<Buffer>): Promise<void> =>
      writeArchive(join(folder, "bad.kwb"), PASSPHRASE, manifestFor(described), source);
    await assert.rejects(write(body, Readable.from([body])), /etcd's own checksum/);
    await assert.rejects(write(body, Readable.from([snapshot])), /not the one that the manifest names/);
    const broken = new Readable({ read: () => void broken.destroy(new Error("the link broke")) });
    await assert.rejects(write(snapshot, broken), /the link broke/);
    assert.deepEqual(
      readdirSync(folder).filter((name) => name.startsWith("bad")),
      [],
    );
  });

  it("seals content that fills its last chunk exactly, under a new salt", async () => {
    const plain = body.subarray(0, 2 * CHUNK_BYTES);
    const sealed = await buffer(seal(Readable.from([plain]), PASSPHRASE));
    assert.equal(sealed.length, HEADER_BYTES + 2 * SEALED);
    assert.notDeepEqual(sealed.subarray(19, 35), sound.subarray(19, 35));
    writeFileSync(join(folder, "exact"), sealed);
    assert.ok((await buffer(unseal(join(folder, "exact"), PASSPHRASE))).equals(plain));
  });
});
