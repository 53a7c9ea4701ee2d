export interface PublicKey {
  fingerprint: string;
  /** The very packets that were read, in ASCII armor, so that nothing unchecked reaches a keyring. */
  armored: string;
  /** In milliseconds since 1970, as the key's verified self-signature has it. Infinity if it never does. */
  expires: number;
  revoked: boolean;
}

/** Reads a key file, armored or binary. Throws if it holds anything but public keys that have signed themselves. */
export async function readPublicKeys(file: Buffer): Promise<PublicKey[]> {
  // The library is large, and most operations read no key.
  const { readKeys } = await import("openpgp");
  const binary = ((file[0] ?? 0) & 0xc0) >= 0x80 && !file.includes("-----BEGIN PGP");
  const blocks = file.toString().match(/-----BEGIN PGP[^]*?-----END PGP[A-Z ]*-----/g) ?? [""];
  const reading = binary ? [readKeys({ binaryKeys: file })] : blocks.map((armoredKeys) => readKeys({ armoredKeys }));
  const keys = await Promise.all(reading).catch(() => {
    throw new Error("it is not an OpenPGP public key");
  });
  return Promise.all(
    keys.flat().map(async (key) => {
      if (key.isPrivate()) throw new Error("it holds a private key");
      const expires = await key.getExpirationTime();
      if (expires === null) throw new Error("the key has no valid signature of its own");
      const fingerprint = key.getFingerprint().toUpperCase();
      return { fingerprint, armored: key.armor(), expires: Number(expires), revoked: await key.isRevoked() };
    }),
  );
}
