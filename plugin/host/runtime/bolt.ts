/** Reads enough of a bbolt database to tell which of its pages are unused. Such a page keeps what it last held. */

const MAGIC = 0xed0cdaed;
const VERSION = 2;
/** A page starts with its id (8 bytes), flags (2), number of elements (2) and number of overflow pages (4). */
const HEADER = 16;
const ELEMENT = 16;
const [BRANCH, LEAF, FREELIST] = [0x01, 0x02, 0x10];
const IS_BUCKET = 0x01;
const NO_FREELIST = 2n ** 64n - 1n;

interface Meta {
  pageSize: number;
  root: number;
  freelist: bigint;
  transaction: bigint;
}

function fnv1a(bytes: Buffer): bigint {
  return bytes.reduce((hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n), 0xcbf29ce484222325n);
}

function readMeta(page: Buffer): Meta {
  const meta = page.subarray(HEADER);
  const sound = meta.readUInt32LE(0) === MAGIC && meta.readUInt32LE(4) === VERSION;
  if (!sound || fnv1a(meta.subarray(0, 56)) !== meta.readBigUInt64LE(56)) throw new Error("a meta page is unsound");
  return {
    pageSize: meta.readUInt32LE(8),
    root: Number(meta.readBigUInt64LE(16)),
    freelist: meta.readBigUInt64LE(32),
    transaction: meta.readBigUInt64LE(48),
  };
}

/** The pages that a branch leads to, or at which a leaf's buckets start. A small bucket lies within the leaf. */
function childrenOf(page: Buffer): number[] {
  const flags = page.readUInt16LE(8);
  if (flags === FREELIST) return [];
  if (flags !== BRANCH && flags !== LEAF) throw new Error("a page is of an unknown kind");
  return Array.from({ length: page.readUInt16LE(10) }, (_, index) => {
    const element = page.subarray(HEADER + index * ELEMENT);
    if (flags === BRANCH) return Number(element.readBigUInt64LE(8));
    if (!(element.readUInt32LE(0) & IS_BUCKET)) return 0;
    return Number(element.readBigUInt64LE(element.readUInt32LE(4) + element.readUInt32LE(8)));
  }).filter((id) => id !== 0);
}

export interface StalePages {
  pageSize: number;
  runs: { first: number; count: number }[];
}

/** The unused pages that still hold something. It throws unless the whole database is as the format says. */
export function findStalePages(database: Buffer): StalePages {
  const first = readMeta(database);
  const { pageSize } = first;
  const second = readMeta(database.subarray(pageSize));
  const { root, freelist } = first.transaction > second.transaction ? first : second;

  const used = new Set([0, 1]);
  const pending = [root, ...(freelist === NO_FREELIST ? [] : [Number(freelist)])];
  for (let id = pending.pop(); id !== undefined; id = pending.pop()) {
    const page = database.subarray(id * pageSize);
    const length = page.readUInt32LE(12) + 1;
    if (used.has(id) || page.readBigUInt64LE(0) !== BigInt(id) || length * pageSize > page.length)
      throw new Error("a page is out of place");
    for (let next = 0; next < length; next++) used.add(id + next);
    pending.push(...childrenOf(page));
  }

  const runs: StalePages["runs"] = [];
  const blank = Buffer.alloc(pageSize);
  for (let id = 0; (id + 1) * pageSize <= database.length; id++) {
    if (used.has(id) || blank.equals(database.subarray(id * pageSize, (id + 1) * pageSize))) continue;
    const last = runs.at(-1);
    if (last && last.first + last.count === id) last.count++;
    else runs.push({ first: id, count: 1 });
  }
  return { pageSize, runs };
}
