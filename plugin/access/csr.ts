// @peculiar/x509 needs this loaded first.
import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { Name, Pkcs10CertificateRequestGenerator } from "@peculiar/x509";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** A new key and its signing request, in PEM. Kubernetes takes the CN for the user, and each O for a group. */
export async function newCsr(user: string, groups: string[]): Promise<{ key: string; request: string }> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  // The library would read quotes, backslashes and a leading # in a plain string as escapes.
  const name = new Name([...groups.map((group) => ({ O: [{ utf8String: group }] })), { CN: [{ utf8String: user }] }]);
  const request = await Pkcs10CertificateRequestGenerator.create({ name, keys, signingAlgorithm: ALGORITHM });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString();
  return { key, request: `${request.toString("pem")}\n` };
}
