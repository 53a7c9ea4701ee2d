/** The encoding of SSH's keys, certificates and messages (RFC 4251, section 5). */

export function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** Each value, with its length before it. */
export function strings(...values: (Buffer | string)[]): Buffer {
  return Buffer.concat(values.flatMap((value) => [uint32(Buffer.byteLength(value)), Buffer.from(value)]));
}

/** Throws a RangeError at the end of the data. */
export class WireReader {
  private offset = 0;

  constructor(private readonly data: Buffer) {}

  get done(): boolean {
    return this.offset >= this.data.length;
  }

  bytes(length: number): Buffer {
    if (this.offset + length > this.data.length) throw new RangeError("the data is cut short");
    return this.data.subarray(this.offset, (this.offset += length));
  }

  uint32(): number {
    return this.bytes(4).readUInt32BE();
  }

  string(): Buffer {
    return this.bytes(this.uint32());
  }
}

/** The name that a key or certificate starts with. */
export function typeOf(blob: Buffer): string {
  return blob.length < 4 ? "" : blob.toString("latin1", 4, 4 + blob.readUInt32BE(0));
}
