import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import type { Writable } from "node:stream";
import { findStalePages } from "../../plugin/host/runtime/bolt.js";
import { eraseContainerTraces, erasePages } from "../../plugin/host/runtime/container-traces.js";
import { sh } from "../../plugin/ssh/shell.js";
import { Sandbox } from "../host/fixture.js";

const SIZE = 512;

/** A bbolt database of that many pages, in which each says `deleted` until it is given a use. */
class Database {
  readonly bytes: Buffer;

  constructor(pages: number) {
    this.bytes = Buffer.alloc(pages * SIZE, "deleted ");
  }

  private page(id: number, flags: number, count: number, overflow = 0): Buffer {
    const page = this.bytes.subarray(id * SIZE, (id + 1 + overflow) * SIZE).fill("in use  ");
    page.writeBigUInt64LE(BigInt(id));
    page.writeUInt16LE(flags, 8);
    page.writeUInt16LE(count, 10);
    page.writeUInt32LE(overflow, 12);
    return page.subarray(16);
  }

  meta(id: number, transaction: number, root: number, freelist = -1): void {
    const meta = this.page(id, 0x04, 0).fill(0);
    [0xed0cdaed, 2, SIZE].forEach((value, index) => meta.writeUInt32LE(value, index * 4));
    [root, 0, freelist, this.bytes.length / SIZE, transaction].forEach((value, index) =>
      meta.writeBigInt64LE(BigInt(value), 16 + index * 8),
    );
    let hash = 0xcbf29ce484222325n;
    for (const byte of meta.subarray(0, 56)) hash = ((hash ^ BigInt(byte)) * 0x100000001b3n) % 2n ** 64n;
    meta.writeBigUInt64LE(hash, 56);
  }

  freelist(id: number): void {
    this.page(id, 0x10, 0);
  }

  branch(id: number, children: number[]): void {
    const page = this.page(id, 0x01, children.length);
    children.forEach((child, index) => page.writeBigUInt64LE(BigInt(child), index * 16 + 8));
  }

  /** Holds a plain value, and then a bucket for each root. The root 0 stands for a bucket within the leaf. */
  leaf(id: number, roots: number[], overflow = 0): void {
    const page = this.page(id, 0x02, roots.length + 1, overflow);
    [undefined, ...roots].forEach((root, index) => {
      const key = (roots.length + 1) * 16 + index * 20;
      [root === undefined ? 0 : 1, key - index * 16, 4, 16].forEach((value, field) =>
        page.writeUInt32LE(value, index * 16 + field * 4),
      );
      if (root !== undefined) page.writeBigUInt64LE(BigInt(root), key + 4);
    });
  }
}

function sample(): Database {
  const database = new Database(12);
  database.meta(0, 8, 2);
  database.meta(1, 9, 3, 10);
  database.leaf(2, []);
  database.branch(3, [4, 7]);
  database.leaf(4, [0, 9], 1);
  database.leaf(7, []);
  database.leaf(9, []);
  database.freelist(10);
  return database;
}

const stalePages = (bytes: Buffer): number[] =>
  findStalePages(bytes).runs.flatMap(({ first, count }) => Array.from({ length: count }, (_, index) => first + index));

describe("the unused pages of containerd's database", () => {
  it("are those that the newest transaction does not reach", () => {
    assert.deepEqual(stalePages(sample().bytes), [2, 6, 8, 11]);
  });

  it("are found in any tree", () => {
    let seed = 7;
    const below = (limit: number): number => (seed = (seed * 48_271) % 2_147_483_647) % limit;
    for (let round = 0; round < 100; round++) {
      const database = new Database(600);
      const used = new Set([0, 1]);
      let next = 2;
      const grow = (depth: number): number => {
        const children = depth > 0 ? Array.from({ length: 1 + below(3) }, () => grow(depth - 1 - below(2))) : [];
        const isBranch = children.length > 0 && below(2) === 0;
        const [id, overflow] = [next + below(3), isBranch ? 0 : below(2)];
        if (isBranch) database.branch(id, children);
        else database.leaf(id, children, overflow);
        for (next = id; next <= id + overflow; next++) used.add(next);
        return id;
      };
      database.meta(round % 2, 5, grow(4));
      database.meta(1 - (round % 2), 4, 599);
      const unused = Array.from({ length: 600 }, (_, id) => id).filter((id) => !used.has(id));
      assert.deepEqual(stalePages(database.bytes), unused);
    }
  });

  it("are not guessed in a database that is cut short, torn or circular", () => {
    assert.throws(() => findStalePages(sample().bytes.subarray(0, 9 * SIZE)));
    assert.throws(() => findStalePages(sample().bytes.fill(1, SIZE + 32, SIZE + 33)), /meta page/);
    const circular = sample();
    circular.branch(7, [3]);
    assert.throws(() => findStalePages(circular.bytes), /out of place/);
  });
});

describe("erasing those pages", () => {
  const box = new Sandbox();
  const erase = (onDisk: Buffer): { code: number; after: Buffer } => {
    writeFileSync(box.path("run/meta.db"), onDisk);
    const { code } = box.attempt(erasePages("/run/meta.db", sample().bytes));
    return { code, after: readFileSync(box.path("run/meta.db")) };
  };

  it("blanks them alone", () => {
    const expected = sample().bytes;
    for (const id of [2, 6, 8, 11]) expected.fill(0, id * SIZE, (id + 1) * SIZE);
    assert.deepEqual(erase(sample().bytes), { code: 0, after: expected });
  });

  it("writes nothing to a database that has changed since it was read, or that containerd has open", () => {
    const changed = sample();
    changed.leaf(6, []);
    assert.deepEqual(erase(changed.bytes), { code: 1, after: changed.bytes });
    box.program("flock", "exit 1");
    assert.deepEqual(erase(sample().bytes), { code: 1, after: sample().bytes });
  });

  it("stops containerd first, and starts it again although the database is damaged", async () => {
    box.write("var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db", "damaged");
    for (const name of ["ctr", "systemd-run"]) box.program(name, "");
    const download = async (_step: string, _path: string, to: Writable) => void to.end("damaged");
    await assert.rejects(eraseContainerTraces({ ...box.host, download }, sh`true`), { code: "reset-failed" });
    assert.deepEqual(box.calls(/^systemctl (stop containerd|start)/), [
      "systemctl stop containerd",
      "systemctl start kubewright-containerd.service",
    ]);
  });
});
