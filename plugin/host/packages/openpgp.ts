import { createHash } from "node:crypto";

export interface PublicKeys {
  /** One for each primary key. */
  fingerprints: string[];
  /** The very packets that were read, in ASCII armor, so that nothing unchecked reaches a keyring. */
  armored: string;
}

const primaryKeyTag = 6;
/** Signature, primary key, trust, user id, subkey and user attribute (RFC 4880, section 4.3). */
const publicTags = [2, primaryKeyTag, 12, 13, 14, 17];

/** Reads a key file, armored or binary. Throws if it holds anything but version 4 public keys. */
export function readPublicKeys(file: Buffer): PublicKeys {
  const data = (file[0] ?? 0) & 0x80 ? file : dearmor(file.toString("latin1"));
  const fingerprints: string[] = [];
  for (const { tag, body } of packetsOf(data)) {
    if (!publicTags.includes(tag)) throw new Error("it holds more than public keys");
    if (tag !== primaryKeyTag) continue;
    if (body[0] !== 4) throw new Error(`it holds a key of version ${body[0]}`);
    const prefix = Buffer.from([0x99, body.length >> 8, body.length & 0xff]);
    fingerprints.push(createHash("sha1").update(prefix).update(body).digest("hex").toUpperCase());
  }
  if (fingerprints.length === 0) throw new Error("it is not an OpenPGP public key");
  return { fingerprints, armored: armor(data) };
}

function dearmor(text: string): Buffer {
  const blocks = [...text.matchAll(/-----BEGIN PGP PUBLIC KEY BLOCK-----([^]*?)-----END PGP PUBLIC KEY BLOCK-----/g)];
  const decode = (block = ""): Buffer => {
    const rows = block.split("\n").filter((row) => /^[A-Za-z0-9+/][A-Za-z0-9+/=]*$/.test(row.trim()));
    return Buffer.from(rows.join(""), "base64");
  };
  return Buffer.concat(blocks.map((match) => decode(match[1])));
}

function armor(data: Buffer): string {
  let crc = 0xb704ce;
  for (const byte of data) {
    crc ^= byte << 16;
    for (let bit = 0; bit < 8; bit++) crc = crc & 0x800000 ? (crc << 1) ^ 0x1864cfb : crc << 1;
  }
  const checksum = Buffer.from([crc >> 16, crc >> 8, crc]).toString("base64");
  const rows = data.toString("base64").match(/.{1,64}/g) ?? [];
  return [
    "-----BEGIN PGP PUBLIC KEY BLOCK-----",
    "",
    ...rows,
    `=${checksum}`,
    "-----END PGP PUBLIC KEY BLOCK-----",
    "",
  ].join("\n");
}

function* packetsOf(data: Buffer): Generator<{ tag: number; body: Buffer }> {
  let offset = 0;
  const take = (count: number): Buffer => {
    if (offset + count > data.length) throw new Error("it is cut short");
    return data.subarray(offset, (offset += count));
  };
  const number = (bytes: number): number => take(bytes).readUIntBE(0, bytes);
  while (offset < data.length) {
    const header = number(1);
    if (!(header & 0x80)) throw new Error("it is not an OpenPGP public key");
    if (header & 0x40) {
      const first = number(1);
      if (first >= 224 && first < 255) throw new Error("it holds a packet of no stated length");
      const length = first < 192 ? first : first < 224 ? ((first - 192) << 8) + number(1) + 192 : number(4);
      yield { tag: header & 0x3f, body: take(length) };
    } else {
      if ((header & 3) === 3) throw new Error("it holds a packet of no stated length");
      yield { tag: (header >> 2) & 0x0f, body: take(number(1 << (header & 3))) };
    }
  }
}
