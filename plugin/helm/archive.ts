import { buffer } from "node:stream/consumers";

/** The files of a .tgz, by their paths. It fails if the archive is damaged, or holds more than `limit` bytes. */
export async function unpack(archive: Buffer, limit: number): Promise<Map<string, Buffer>> {
  const { Parser } = await import("tar");
  const files: Promise<[string, Buffer]>[] = [];
  let size = 0;
  await new Promise((resolve, reject) => {
    const parser = new Parser({
      strict: true,
      filter: (_, entry) => (size += entry.size) <= limit && "type" in entry && entry.type === "File",
      onReadEntry: (entry) => void files.push(buffer(entry).then((content) => [entry.path, content])),
    });
    parser.on("error", reject).on("end", resolve).end(archive);
  });
  if (size > limit) throw new Error(`it unpacks to more than ${limit / 2 ** 20} MiB`);
  return new Map(await Promise.all(files));
}
