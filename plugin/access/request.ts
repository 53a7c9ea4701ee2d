/** A new key and its certificate request (RFC 2986), which Node's crypto cannot write. */
import { generateKeyPairSync, sign } from "node:crypto";

const [SEQUENCE, SET, INTEGER, BIT_STRING, OID, UTF8, ATTRIBUTES] = [0x30, 0x31, 0x02, 0x03, 0x06, 0x0c, 0xa0];

function der(tag: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  const digits: number[] = [];
  for (let rest = body.length; rest > 0; rest >>= 8) digits.unshift(rest & 0xff);
  const length = body.length < 0x80 ? [body.length] : [0x80 | digits.length, ...digits];
  return Buffer.concat([Buffer.from([tag, ...length]), body]);
}

const COMMON_NAME = der(OID, Buffer.from("550403", "hex"));
const ORGANIZATION = der(OID, Buffer.from("55040a", "hex"));
const ECDSA_WITH_SHA256 = der(OID, Buffer.from("2a8648ce3d040302", "hex"));

const attribute = (type: Buffer, text: string): Buffer => der(SET, der(SEQUENCE, type, der(UTF8, Buffer.from(text))));

/** Both in PEM. Kubernetes takes the common name for the user, and each organization for a group. */
export function newCsr(user: string, groups: string[]): { key: string; request: string } {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const subject = der(SEQUENCE, ...groups.map((group) => attribute(ORGANIZATION, group)), attribute(COMMON_NAME, user));
  const version = der(INTEGER, Buffer.of(0));
  const info = der(SEQUENCE, version, subject, publicKey.export({ type: "spki", format: "der" }), der(ATTRIBUTES));
  const signature = der(BIT_STRING, Buffer.of(0), sign("sha256", info, privateKey));
  const text = der(SEQUENCE, info, der(SEQUENCE, ECDSA_WITH_SHA256), signature).toString("base64");
  return {
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
    request: `-----BEGIN CERTIFICATE REQUEST-----\n${text.replace(/.{1,64}/g, "$&\n")}-----END CERTIFICATE REQUEST-----\n`,
  };
}
