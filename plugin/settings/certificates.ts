/** Reads the certificates of a CA that a setting names. */
import { X509Certificate } from "node:crypto";
import type { Context } from "../context.js";
import { KubewrightError } from "../errors.js";
import { readText } from "./sources.js";

/** Only the certificates, so that a key in the same file goes nowhere. Nothing, if one of them is damaged or cut off. */
function certificatesIn(text: string): string {
  const bodies = [...text.matchAll(/-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----/g)];
  if (bodies.length !== text.split("BEGIN CERTIFICATE").length - 1) return "";
  try {
    return bodies.map(([, body = ""]) => new X509Certificate(Buffer.from(body, "base64")).toString()).join("");
  } catch {
    return "";
  }
}

/** In PEM, or empty if the mapping at `path` in the inputs has neither of the two keys. */
export async function readCa(
  ctx: Pick<Context, "secrets">,
  path: string,
  { ca_file: file, ca_secret: secret }: { ca_file?: string; ca_secret?: string },
): Promise<string> {
  if (!file && !secret) return "";
  const input = `${path}.${secret ? "ca_secret" : "ca_file"}`;
  const certificates = certificatesIn(await readText(ctx, input, { file, secret }));
  if (certificates) return certificates;
  throw new KubewrightError({
    code: "bad-setting",
    message: `${input}: ${secret || file} holds no sound certificate in PEM form.`,
    advice:
      "Give the CA's certificate, which starts with -----BEGIN CERTIFICATE-----. `openssl x509 -inform DER` converts a binary one. No machine was changed.",
    input: path.split(".")[0],
  });
}
