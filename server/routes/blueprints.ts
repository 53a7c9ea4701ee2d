import multipart from "@fastify/multipart";
import type { FastifyRequest } from "fastify";
import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { KubewrightError } from "../../plugin/errors.js";
import type { Blueprint } from "../../orchestrator/manager/resources.js";
import { ARCHIVE_LIMITS, extractArchive, tooLarge } from "../http/archive.js";
import { notOffered } from "../http/errors.js";
import { list, OWNERSHIP, project } from "../http/listing.js";
import { parseJson, refuseOptions } from "../http/requests.js";
import type { ById, Routes } from "../http/route.js";

const Upload = z.looseObject({ application_file_name: z.string().nullish() });

function present(blueprint: Blueprint): object {
  // Parsing happens within the upload's request, but `cfy` reads an execution's id all the same.
  return { ...OWNERSHIP, labels: [], error: null, upload_execution: { id: null }, ...blueprint };
}

export const blueprintRoutes: Routes = (api, { blueprints }) => {
  const { packedBytes } = ARCHIVE_LIMITS;
  api.register(multipart, { limits: { fileSize: packedBytes, files: 2, parts: 4 } });
  api.addContentTypeParser("application/octet-stream", { parseAs: "buffer", bodyLimit: packedBytes }, (_, body, done) =>
    done(null, body),
  );

  api.get("/blueprints", ({ query }) => list(blueprints.list().map(present), query));
  api.get<ById>("/blueprints/:id", ({ params, query }) => project(present(blueprints.get(params.id)), query));
  api.delete<ById>("/blueprints/:id", ({ params }, reply) => {
    blueprints.delete(params.id);
    return reply.code(204).send();
  });
  api.put<ById>("/blueprints/:id", async (request, reply) => {
    const { archive, options } = await readUpload(request);
    refuseOptions(options, ["blueprint_archive_url", "labels"]);
    if (!archive) throw notOffered("A blueprint without an archive");
    const folder = await mkdtemp(join(tmpdir(), "kubewright-upload-"));
    try {
      const root = await extractArchive(archive, folder);
      const file = await mainFile(root, options.application_file_name);
      const blueprint = await blueprints.upload(request.params.id, file, { root });
      reply.code(201);
      return present(blueprint);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  });
};

/** `cfy` sends a form. Others may send the bare archive, with the options in the query. */
async function readUpload(request: FastifyRequest): Promise<{ archive?: Buffer; options: z.infer<typeof Upload> }> {
  let archive = Buffer.isBuffer(request.body) ? request.body : undefined;
  let options = archive ? request.query : (request.body ?? request.query);
  for await (const part of request.isMultipart() ? request.parts() : []) {
    const value = part.type === "file" ? await part.toBuffer().catch(explainSize) : part.value;
    if (part.fieldname === "blueprint_archive" && Buffer.isBuffer(value)) archive = value;
    if (part.fieldname !== "params") continue;
    options = typeof value === "string" || Buffer.isBuffer(value) ? parseJson(value.toString()) : value;
  }
  return { archive, options: Upload.parse(options) };
}

function explainSize(error: NodeJS.ErrnoException): never {
  throw error.code === "FST_REQ_FILE_TOO_LARGE" ? tooLarge() : error;
}

export async function mainFile(root: string, named: string | null | undefined): Promise<string> {
  const name = named || "blueprint.yaml";
  const candidates = (await readdir(root, { withFileTypes: true })).filter((entry) => entry.isFile());
  if (candidates.some((entry) => entry.name === name)) return join(root, name);
  const yaml = candidates.map((entry) => entry.name).filter((file) => /\.ya?ml$/.test(file));
  throw new KubewrightError({
    code: "bad-archive",
    message: `The archive's top folder has no ${name}. Its YAML files: ${yaml.slice(0, 20).join(", ") || "none"}.`,
    advice: "Name the main file, with --blueprint-filename in cfy.",
  });
}
