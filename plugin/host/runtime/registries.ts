import { readFile } from "node:fs/promises";
import { stringify } from "smol-toml";
import type { Context } from "../../context.js";
import { KubewrightError, messageOf } from "../../errors.js";
import type { ManagedFile } from "../system/files.js";
import { readPassword } from "../system/password.js";
import type { HostSpec } from "../system/spec.js";

export const registriesFolder = "/etc/containerd/certs.d";

export interface Registry {
  name: string;
  mirrors: string[];
  insecure: boolean;
  ca?: string;
  login?: { username: string; password: string };
}

export function readRegistries(ctx: Context, spec: HostSpec): Promise<Registry[]> {
  return Promise.all(
    Object.entries(spec.settings.registries).map(async ([name, registry]) => {
      const { mirrors, insecure, ca_file: caFile, username, password_secret: secret } = registry;
      const login = secret ? { username, password: await readPassword(ctx, secret, "registries") } : undefined;
      return { name, mirrors, insecure, login, ca: caFile ? await readAuthority(caFile) : undefined };
    }),
  );
}

async function readAuthority(file: string): Promise<string> {
  try {
    const text = await readFile(file, "utf8");
    const certificates = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
    if (!certificates) throw new Error("it holds no PEM certificate");
    return `${certificates.join("\n")}\n`;
  } catch (error) {
    throw new KubewrightError({
      code: "registry-ca-unreadable",
      input: "registries",
      message: `The ca_file ${file} cannot be used: ${messageOf(error)}.`,
      advice: "Name a PEM file on the machine that runs kubewright.",
    });
  }
}

const serverOf = (name: string): string => (name === "docker.io" ? "registry-1.docker.io" : name);

/** By the host that receives them. Where there are mirrors, the login is theirs and the registry never sees it. */
export function loginsOf(registries: Registry[]): Record<string, NonNullable<Registry["login"]>> {
  return Object.fromEntries(
    registries.flatMap(({ name, mirrors, login }) => {
      const hosts = mirrors.length > 0 ? mirrors.map((mirror) => new URL(mirror).host) : [serverOf(name)];
      return login ? hosts.map((host) => [host, login] as const) : [];
    }),
  );
}

/** containerd reads these at each pull, so a change needs no restart. */
export function registryFiles({ name, mirrors, insecure, ca }: Registry): ManagedFile[] {
  const folder = `${registriesFolder}/${name}`;
  const caPath = `${folder}/ca.crt`;
  const trust = { ...(ca ? { ca: caPath } : {}), ...(insecure ? { skip_verify: true } : {}) };
  const own =
    name === "_default" ? [] : [`https://${serverOf(name)}`, ...(insecure ? [`http://${serverOf(name)}`] : [])];
  const hosts = (mirrors.length > 0 ? mirrors : own).map((url) =>
    stringify({
      host: {
        [url]: {
          capabilities: ["pull", "resolve"],
          ...trust,
          // A mirror such as Harbor serves each upstream under a path of its own, which then includes /v2.
          ...(/^\/v2\/./.test(new URL(url).pathname) ? { override_path: true } : {}),
        },
      },
    }).trim(),
  );
  const server = own[0] ? [stringify({ server: own[0], ...(ca ? { ca: caPath } : {}) }).trim()] : [];
  return [
    ...(ca ? [{ path: caPath, content: ca }] : []),
    { path: `${folder}/hosts.toml`, content: `${[...server, ...hosts].join("\n\n")}\n` },
  ];
}
