import { randomBytes, scrypt, timingSafeEqual } from "node:crypto";
import * as z from "zod";

export const PasswordHash = z.object({ version: z.literal(1), salt: z.base64(), hash: z.base64() });
export type PasswordHash = z.infer<typeof PasswordHash>;

/** The scrypt parameters of format 1: three passes over 32 MiB. */
const COST = { N: 2 ** 15, r: 8, p: 3, maxmem: 2 ** 26 };

function derive(password: string, salt: Buffer): Promise<Buffer> {
  return new Promise((resolve, reject) =>
    scrypt(password, salt, 32, COST, (error, hash) => (error ? reject(error) : resolve(hash))),
  );
}

export async function hashPassword(password: string): Promise<PasswordHash> {
  const salt = randomBytes(16);
  return { version: 1, salt: salt.toString("base64"), hash: (await derive(password, salt)).toString("base64") };
}

/** It takes as long without a stored hash, so that the time does not tell which users exist. */
export async function isPassword(password: string, stored: PasswordHash | undefined): Promise<boolean> {
  const hash = await derive(password, Buffer.from(stored?.salt ?? "", "base64"));
  return stored !== undefined && timingSafeEqual(hash, Buffer.from(stored.hash, "base64"));
}

/** Hexadecimal, so that it never begins with a dash on a command line. */
export function randomPassword(): string {
  return randomBytes(16).toString("hex");
}
