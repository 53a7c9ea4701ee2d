/** Reads what a setting only names: a local file or a secret. */
import { readFile } from "node:fs/promises";
import type { Context } from "../context.js";
import { KubewrightError, messageOf } from "../errors.js";
import { expandHome } from "../home.js";

export async function readSource(
  ctx: Pick<Context, "secrets">,
  input: string,
  { file, secret }: { file?: string; secret?: string },
): Promise<string> {
  if (secret) {
    const value = await ctx.secrets.get(secret);
    if (value !== undefined) return value;
    throw new KubewrightError({
      code: "source-missing",
      message: `${input}: there is no secret "${secret}".`,
      advice: `Create it: kubewright secrets create ${secret}`,
      input,
    });
  }
  try {
    return await readFile(expandHome(file ?? ""), "utf8");
  } catch (error) {
    throw new KubewrightError({
      code: "source-missing",
      message: `${input}: ${messageOf(error)}`,
      advice: "Name a file that the machine which runs kubewright can read.",
      input,
    });
  }
}
