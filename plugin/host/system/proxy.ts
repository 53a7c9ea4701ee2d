import type { Context } from "../../context.js";
import { lines, sh, type Script } from "../../ssh/shell.js";
import type { ManagedFile } from "./files.js";
import { readPassword } from "./password.js";
import { rangesOf } from "../../settings/families.js";
import type { HostSpec } from "./spec.js";

type Variables = Record<string, string>;

const environmentPath = "/etc/kubewright/proxy.env";
const names = ["http_proxy", "https_proxy", "no_proxy", "all_proxy"].flatMap((name) => [name, name.toUpperCase()]);

function noProxy(spec: HostSpec): string[] {
  const local = ["localhost", "127.0.0.1", "::1", ".svc", `.${spec.dnsDomain}`];
  const cluster = [...rangesOf(spec.podCidr), ...rangesOf(spec.serviceCidr), ...spec.clusterAddresses.toSorted()];
  return [...new Set([...local, ...cluster, ...spec.settings.proxy.no_proxy])].filter(Boolean);
}

function variablesOf(spec: HostSpec, login = ""): Variables {
  const { http, https } = spec.settings.proxy;
  if (!http && !https) return {};
  const withLogin = (url: string): string => url.replace("://", () => `://${login}`);
  const values = {
    http_proxy: withLogin(http),
    https_proxy: withLogin(https || http),
    no_proxy: noProxy(spec).join(","),
  };
  const given = Object.entries(values).filter(([, value]) => value);
  return Object.fromEntries([...given, ...given.map(([name, value]) => [name.toUpperCase(), value] as const)]);
}

/** With the proxy's password, if it has one. */
export async function proxyVariables(ctx: Context, spec: HostSpec): Promise<Variables> {
  const { username, password_secret: secret } = spec.settings.proxy;
  if (!secret) return variablesOf(spec);
  const password = await readPassword(ctx, secret, "proxy");
  const encode = (text: string): string => encodeURIComponent(text).replaceAll("'", "%27");
  return variablesOf(spec, `${encode(username)}:${encode(password)}@`);
}

function exported(variables: Variables): Script[] {
  return Object.entries(variables).map(([name, value]) => sh`export ${`${name}=${value}`}`);
}

/**
 * For kubeadm, which copies its proxy variables into the control plane's pods and kube-proxy's DaemonSet. So the
 * login environment's are dropped, and ours come without the password.
 */
export function proxyEnvironment(spec: HostSpec): Script {
  return lines([sh`unset ${names}`, ...exported(variablesOf(spec))]);
}

/** For apt, dnf, curl and ctr. Without a proxy in the inputs it changes nothing, so what the shell has set stays. */
export async function downloadEnvironment(ctx: Context, spec: HostSpec): Promise<Script> {
  return lines([sh`:`, ...exported(await proxyVariables(ctx, spec))]);
}

/** `systemctl show` tells a unit's Environment to any user, so the values are in a file that only root reads. */
export function proxyFiles(variables: Variables): ManagedFile[] {
  const content = Object.entries(variables)
    .map(([name, value]) => `${name}=${value}\n`)
    .join("");
  if (!content) return [];
  return [
    { path: environmentPath, content, mode: "0600", restart: "containerd" },
    {
      path: "/etc/systemd/system/containerd.service.d/20-kubewright-proxy.conf",
      content: `[Service]\nEnvironmentFile=-${environmentPath}\n`,
      restart: "containerd",
    },
  ];
}
