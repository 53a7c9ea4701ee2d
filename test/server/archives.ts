/** Writes archives byte by byte, since the libraries refuse to make bad ones. */
import { gzipSync } from "node:zlib";
import { Header } from "tar";

type Files = Record<string, string | { to: string } | undefined>;

export function tarGz(files: Files): Buffer {
  const blocks = Object.entries(files).flatMap(([path, content]) => {
    const data = Buffer.from(typeof content === "string" ? content : "");
    const kind =
      typeof content === "object"
        ? ({ type: "SymbolicLink", linkpath: content.to } as const)
        : ({ type: "File" } as const);
    const header = Buffer.alloc(512);
    new Header({ path, size: data.length, mode: 0o644, mtime: new Date(0), ...kind }).encode(header);
    return [header, data, Buffer.alloc(-data.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

export function zip(files: Files): Buffer {
  let [body, directory] = [Buffer.alloc(0), Buffer.alloc(0)];
  for (const [path, content] of Object.entries(files)) {
    const [name, data] = [Buffer.from(path), Buffer.from(typeof content === "object" ? content.to : (content ?? ""))];
    const mode = typeof content === "object" ? 0o120777 : 0o100644;
    const checksum = gzipSync(data).subarray(-8).readUInt32LE();
    const local = record(30, { 0: 0x04034b50, 14: checksum, 18: data.length, 22: data.length, 26: name.length });
    const sizes = { 16: checksum, 20: data.length, 24: data.length, 28: name.length };
    const central = record(46, { 0: 0x02014b50, ...sizes, 38: mode * 2 ** 16, 42: body.length });
    body = Buffer.concat([body, local, name, data]);
    directory = Buffer.concat([directory, central, name]);
  }
  const counts = Object.keys(files).length * 0x10001;
  return Buffer.concat([
    body,
    directory,
    record(22, { 0: 0x06054b50, 8: counts, 12: directory.length, 16: body.length }),
  ]);
}

function record(length: number, wordsByOffset: Record<number, number>): Buffer {
  const bytes = Buffer.alloc(length);
  for (const [offset, word] of Object.entries(wordsByOffset)) bytes.writeUInt32LE(word, Number(offset));
  return bytes;
}
