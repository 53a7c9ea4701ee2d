/** What `kubewright bundle` is asked to make. */
import semver from "semver";
import * as z from "zod";
import { KubewrightError } from "../errors.js";
import { parseReference } from "./reference.js";
import { containerdIsUsable, leastContainerd } from "../settings/host.js";

const version = z
  .string()
  .transform((text) => semver.valid(text.trim()) ?? "")
  .refine(Boolean, "must have three numbers, such as 1.2.3");
const url = z
  .url({ protocol: /^https?$/, error: "must be an http or https URL" })
  .transform((text) => text.replace(/\/+$/, ""));
const UNAME: Record<string, string> = { x86_64: "amd64", aarch64: "arm64" };

const recipeSchema = z
  .object({
    version: version.refine((text) => !text || semver.gte(text, "1.31.0-0"), "must be 1.31.0 or later"),
    arch: z
      .string()
      .transform((name) => UNAME[name] ?? name)
      .pipe(z.enum(["amd64", "arm64", "ppc64le", "s390x"], "must be amd64, arm64, ppc64le or s390x")),
    image: z.array(
      z.string().refine(parseReference, { error: ({ input }) => `${String(input)} is not an image's name` }),
    ),
    containerdVersion: version,
    runcVersion: version,
    cniVersion: version,
    mirror: url.optional(),
    registryMirror: url.optional(),
  })
  .check((context) => {
    const { version: kubernetes, containerdVersion } = context.value;
    if (context.issues.length > 0 || containerdIsUsable(containerdVersion, kubernetes)) return;
    const message = `must be ${leastContainerd(kubernetes)} or later for Kubernetes ${kubernetes}`;
    context.issues.push({ code: "custom", path: ["containerdVersion"], message, input: containerdVersion });
  });

export type Recipe = z.output<typeof recipeSchema>;

export function parseRecipe(options: Record<string, unknown>): Recipe {
  const parsed = recipeSchema.safeParse({ ...options, version: options.kubernetesVersion });
  if (parsed.success) return parsed.data;
  const flag = (key: string): string =>
    key === "version" ? "kubernetes-version" : key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  throw new KubewrightError({
    code: "bundle-option-invalid",
    message: parsed.error.issues.map(({ path, message }) => `--${flag(String(path[0]))} ${message}.`).join("\n"),
    advice: "See: kubewright bundle --help",
  });
}
