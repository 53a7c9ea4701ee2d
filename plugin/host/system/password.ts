import type { Context } from "../../context.js";
import { KubewrightError } from "../../errors.js";

export async function readPassword(ctx: Context, secret: string, input: string): Promise<string> {
  const password = await ctx.secrets.get(secret);
  if (password !== undefined) return password.replace(/\r?\n$/, "");
  throw new KubewrightError({
    code: "password-secret-missing",
    input,
    message: `${input} names the secret ${secret}, which does not exist.`,
    advice: `Create it with \`kubewright secrets create ${secret}\`.`,
  });
}
