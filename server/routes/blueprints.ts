import multipart from "@fastify/multipart";
import type { FastifyRequest } from "fastify";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { KubewrightError } from "../../plugin/errors.js";
import { parseBlueprint } from "../../orchestrator/dsl/parse.js";
import type { Blueprint } from "../../orchestrator/store/resources.js";
import { ADMIN, VIEWER } from "../auth/roles.js";
import { seesAll, visibleDefinitions } from "../auth/visibility.js";
import { ARCHIVE_LIMITS, extractArchive, tooLarge } from "../http/archive.js";
import { notOffered } from "../http/errors.js";
import { list, OWNERSHIP, project } from "../http/listing.js";
import { parseJson, refuseOptions } from "../http/requests.js";
import type { ById, Routes } from "./route.js";
import { withTemporaryFolder } from "../../plugin/home.js";

const Upload = z.looseObject({ application_file_name: z.string().nullish() });
const PageUpload = z.object({ filename: z.string(), main: z.string().optional() });

function present(blueprint: Blueprint): object {
  // Parsing happens within the upload's request, but `cfy` reads an execution's id all the same.
  return { ...OWNERSHIP, labels: [], error: null, upload_execution: { id: null }, ...blueprint };
}

function presentTo(request: FastifyRequest, blueprint: Blueprint): object {
  if (seesAll(request)) return present(blueprint);
  return { ...present(blueprint), plan: { inputs: visibleDefinitions(request, blueprint.plan.inputs) } };
}

export const blueprintRoutes: Routes = (api, { blueprints }) => {
  const { packedBytes } = ARCHIVE_LIMITS;
  api.register(multipart, { limits: { fileSize: packedBytes, files: 2, parts: 4 } });
  api.addContentTypeParser("application/octet-stream", { parseAs: "buffer", bodyLimit: packedBytes }, (_, body, done) =>
    done(null, body),
  );

  /** Never an id that is in use, since deployments may depend on that blueprint. */
  const freeId = (stem: string) => {
    const taken = new Set(blueprints.list().map(({ id }) => id));
    let id = stem;
    for (let number = 2; taken.has(id); number++) id = `${stem}-${number}`;
    return id;
  };
  /** `unpack` fills a temporary folder, and returns the blueprint's root in it. */
  const store = (id: string, main: string | null | undefined, unpack: (folder: string) => Promise<string>) =>
    withTemporaryFolder(async (folder) => {
      const root = await unpack(folder);
      return present(await blueprints.upload(id, await mainFile(root, main), { root }));
    });

  api.get("/blueprints", VIEWER, (request) =>
    list(
      blueprints.list().map((each) => presentTo(request, each)),
      request.query,
    ),
  );
  api.get<ById>("/blueprints/:id", VIEWER, (request) =>
    project(presentTo(request, blueprints.get(request.params.id)), request.query),
  );
  api.delete<ById>("/blueprints/:id", ADMIN, ({ params }, reply) => {
    blueprints.delete(params.id);
    return reply.code(204).send();
  });
  api.put<ById>("/blueprints/:id", ADMIN, async (request, reply) => {
    const { archive, options } = await readUpload(request);
    refuseOptions(options, ["blueprint_archive_url", "labels"]);
    if (!archive) throw notOffered("A blueprint without an archive");
    const unpack = (folder: string) => extractArchive(archive, folder);
    return reply.code(201).send(await store(request.params.id, options.application_file_name, unpack));
  });

  api.post("/blueprint-uploads", ADMIN, async ({ query, body }, reply) => {
    const { filename, main } = PageUpload.parse(query);
    const content = z.instanceof(Buffer).parse(body);
    const stem = stemOf(filename);
    const isYaml = /\.ya?ml$/i.test(filename);
    const unpack = (folder: string) =>
      isYaml ? writeFile(join(folder, `${stem}.yaml`), content).then(() => folder) : extractArchive(content, folder);
    return reply.code(201).send(await store(freeId(stem), isYaml ? `${stem}.yaml` : main, unpack));
  });
  const shipped = () => blueprints.shipped().map(({ name, description }) => ({ name, description }));
  api.get("/shipped-blueprints", VIEWER, ({ query }) => list(shipped(), query));
  api.post<ById>("/shipped-blueprints/:id", ADMIN, async ({ params: { id } }) => {
    const file = blueprints.shipped().find(({ name }) => name === id)?.file;
    if (!file) throw new KubewrightError({ code: "not-found", message: `No blueprint named ${id} is shipped.` });
    // Picking it again reuses the stored copy, until a newer kubewright ships a different one.
    const plan = JSON.stringify(await parseBlueprint(file));
    const isSame = (stored: Blueprint) => stored.id.replace(/-\d+$/, "") === id && JSON.stringify(stored.plan) === plan;
    return blueprints.list().find(isSame) ?? blueprints.upload(freeId(id), file);
  });
};

/** A valid id made from a file's name. */
function stemOf(filename: string): string {
  const stem = filename.replace(/\.(ya?ml|zip|tgz|tar(\.gz)?)$/i, "").replace(/[^\w.-]+/g, "-");
  return stem.replace(/^[^a-z]+/i, "").slice(0, 60) || "blueprint";
}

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

async function mainFile(root: string, named: string | null | undefined): Promise<string> {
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
