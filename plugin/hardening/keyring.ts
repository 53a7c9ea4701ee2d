/** The file with the keys that encrypt Secrets in etcd. The masters' copies of it are the only ones, beside backups. */
import { randomBytes } from "node:crypto";
import * as z from "zod";
import { writeFile } from "../host/system/files.js";
import { parseDocument, toYaml } from "../settings/kubeadm-documents.js";
import { type Script, sh } from "../ssh/shell.js";

/** kubeadm mounts the whole folder, so a running API server sees a file that was replaced. */
const FOLDER = "/etc/kubernetes/pki";
export const KEY_FILE = `${FOLDER}/kubewright-encryption.yaml`;
/** Matches what an interrupted write has left. */
export const KEY_DRAFTS: Script = sh`${FOLDER}/.kubewright-encryption.yaml.*`;

/** On a master, succeeds if the key file holds a key. */
export const hasKeyFile: Script = sh`grep -Eqs 'secret: .?[A-Za-z0-9+/]{43}=' ${KEY_FILE}`;

export interface Key {
  /** `key-N-RANDOM`. Each new key has a higher N, and etcd has the name in front of each value. */
  name: string;
  secret: string;
}

export interface Keyring {
  keys: Key[];
  /** The name of the key that encrypts what is written. Without one, Secrets are written unencrypted. */
  writer?: string;
  /** A change of keys is under way, so unencrypted Secrets can be read too. */
  changing: boolean;
}

const numberOf = ({ name }: Key): number => Number(name.split("-")[1]);

/** All the keys of these keyrings, the newest first. */
export function allKeys(keyrings: Keyring[]): Key[] {
  const byName = new Map(keyrings.flatMap(({ keys }) => keys).map((key) => [key.name, key]));
  return [...byName.values()].sort((a, b) => numberOf(b) - numberOf(a) || a.name.localeCompare(b.name));
}

export function newKey(earlier: Key[] = []): Key {
  const number = Math.max(0, ...earlier.map(numberOf)) + 1;
  return { name: `key-${number}-${randomBytes(4).toString("hex")}`, secret: randomBytes(32).toString("base64") };
}

/** The keyring of a cluster whose Secrets are all encrypted with this key. */
export const keyringOf = (key: Key): Keyring => ({ keys: [key], writer: key.name, changing: false });

/** What an encrypted value starts with in etcd. The key's name and a colon follow. */
export const ENCRYPTED_PREFIX = "k8s:enc:secretbox:v1:";

const [apiVersion, kind] = ["apiserver.config.k8s.io/v1", "EncryptionConfiguration"] as const;

/** The API server writes with the first provider's first key, and reads with any. */
export function renderKeyring({ keys, writer, changing }: Keyring): string {
  const isWriter = ({ name }: Key): number => Number(name === writer);
  const secretbox = { secretbox: { keys: keys.toSorted((a, b) => isWriter(b) - isWriter(a)) } };
  const identity = { identity: {} };
  const providers = writer ? [secretbox, ...(changing ? [identity] : [])] : [identity, secretbox];
  return toYaml([{ apiVersion, kind, resources: [{ resources: ["secrets"], providers }] }]);
}

const key = z.strictObject({ name: z.string().regex(/^key-\d{1,9}-[0-9a-f]{8}$/), secret: z.base64().length(44) });
const secretbox = z.strictObject({ secretbox: z.strictObject({ keys: z.array(key).min(1) }) });
const identity = z.strictObject({ identity: z.strictObject({}) });
const providers = z.union([z.tuple([secretbox]), z.tuple([secretbox, identity]), z.tuple([identity, secretbox])]);
const schema = z.strictObject({
  apiVersion: z.literal(apiVersion),
  kind: z.literal(kind),
  resources: z.tuple([z.strictObject({ resources: z.tuple([z.literal("secrets")]), providers })]),
});

/** Nothing, unless it is a file that `renderKeyring` could have written. Rewriting any other could lose data. */
export function parseKeyring(text: string): Keyring | undefined {
  const found = schema.safeParse(parseDocument(text)).data?.resources[0].providers;
  if (!found) return undefined;
  const keys = found.flatMap((provider) => ("secretbox" in provider ? provider.secretbox.keys : []));
  const writer = "secretbox" in found[0] ? keys[0]?.name : undefined;
  return { keys, writer, changing: found.length > 1 || keys.length > 1 };
}

/** The API server reports a reload only of a file that differs, so each write has a serial of its own. */
export function writeKeyring(keyring: Keyring): Script {
  const heading = `# Written by kubewright (${randomBytes(6).toString("hex")}). Secrets cannot be read without this file.`;
  return sh`rm -f ${KEY_DRAFTS}
${writeFile({ path: KEY_FILE, content: `${heading}\n${renderKeyring(keyring)}`, mode: "0600" })}
sync ${FOLDER}`;
}
