import type { FastifyInstance } from "fastify";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { KubewrightError } from "../../plugin/errors.js";
import { parseBlueprint } from "../../orchestrator/dsl/parse.js";
import type { Blueprint } from "../../orchestrator/manager/resources.js";
import type { Blueprints } from "../../orchestrator/manager/surface.js";
import { ARCHIVE_LIMITS, extractArchive } from "../http/archive.js";
import { list } from "../http/listing.js";
import { mainFile } from "../routes/blueprints.js";
import type { ById } from "../http/route.js";

const Upload = z.object({ filename: z.string(), main: z.string().optional() });
const YAML = /\.ya?ml$/i;

/** A valid id made from a file's name. */
function stemOf(filename: string): string {
  const stem = filename.replace(/\.(ya?ml|zip|tgz|tar(\.gz)?)$/i, "").replace(/[^\w.-]+/g, "-");
  return stem.replace(/^[^a-z]+/i, "").slice(0, 60) || "blueprint";
}

/** Stores under the first free one of `stem`, `stem-2`, ..., since deployments may rest on the earlier ones. */
function store(blueprints: Blueprints, stem: string, file: string, root?: string): Promise<Blueprint> {
  const taken = new Set(blueprints.list().map(({ id }) => id));
  let id = stem;
  for (let number = 2; taken.has(id); number++) id = `${stem}-${number}`;
  return blueprints.upload(id, file, { root });
}

/** The two ways in which the page adds a blueprint. Neither asks the user for an id. */
export function blueprintRoutes(api: FastifyInstance, blueprints: Blueprints): void {
  api.addContentTypeParser(
    "application/octet-stream",
    { parseAs: "buffer", bodyLimit: ARCHIVE_LIMITS.packedBytes },
    (_, body, done) => done(null, body),
  );

  api.get("/shipped-blueprints", ({ query }) =>
    list(
      blueprints.shipped().map(({ name, description }) => ({ name, description })),
      query,
    ),
  );
  api.post<ById>("/shipped-blueprints/:id", async ({ params }) => {
    const shipped = blueprints.shipped().find(({ name }) => name === params.id);
    if (!shipped) {
      throw new KubewrightError({
        code: "not-found",
        message: `No blueprint named ${params.id} is shipped.`,
        advice: "Reload the page.",
      });
    }
    // Picking it again reuses the stored copy, until a newer kubewright ships a different one.
    const stem = stemOf(shipped.name);
    const plan = JSON.stringify(await parseBlueprint(shipped.file));
    const same = blueprints
      .list()
      .find((stored) => stored.id.replace(/-\d+$/, "") === stem && JSON.stringify(stored.plan) === plan);
    return same ?? store(blueprints, stem, shipped.file);
  });

  api.post("/blueprint-uploads", async ({ query, body }, reply) => {
    const { filename, main } = Upload.parse(query);
    const content = z.instanceof(Buffer).parse(body);
    const stem = stemOf(filename);
    const folder = await mkdtemp(join(tmpdir(), "kubewright-upload-"));
    try {
      const isArchive = !YAML.test(filename);
      if (!isArchive) await writeFile(join(folder, `${stem}.yaml`), content, { mode: 0o600 });
      const root = isArchive ? await extractArchive(content, folder) : folder;
      const blueprint = await store(blueprints, stem, await mainFile(root, isArchive ? main : `${stem}.yaml`), root);
      reply.code(201);
      return blueprint;
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  });
}
