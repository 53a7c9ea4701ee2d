import { createHash } from "node:crypto";
import { type KubeObject, parseObjects } from "../cluster/objects.js";
import type { Context } from "../context.js";
import { KubewrightError, messageOf } from "../errors.js";
import { readSource } from "../settings/sources.js";
import { redact } from "../ssh/redact.js";

export interface ManifestSource {
  file?: string;
  url?: string;
  sha256?: string;
}

async function download(url: string, signal: AbortSignal): Promise<string> {
  const { default: axios } = await import("axios");
  try {
    const options = { responseType: "text", timeout: 60_000, maxContentLength: 64 << 20, signal } as const;
    return (await axios.get<string>(url, options)).data;
  } catch (error) {
    throw new KubewrightError({
      code: "source-missing",
      message: redact(`${url}: ${messageOf(error)}`),
      advice: "Check the address, or download the manifest and name the file.",
    });
  }
}

/** Reads a manifest on the machine that runs kubewright. */
export async function readManifest(
  ctx: Context,
  input: string,
  { file, url, sha256 }: ManifestSource,
): Promise<KubeObject[]> {
  const text = url ? await download(url, ctx.signal) : await readSource(ctx, input, { file });
  const source = redact(url ?? file ?? input);
  const actual = createHash("sha256").update(text).digest("hex");
  if (sha256 && sha256.toLowerCase() !== actual) {
    throw new KubewrightError({
      code: "bad-manifest",
      message: `${source} has the SHA-256 ${actual}, not ${sha256}.`,
      advice: "Find out why it changed before you update the checksum.",
      input,
    });
  }
  return parseObjects(text, source);
}
