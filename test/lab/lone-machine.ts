import type { Context } from "../../plugin/context.js";
import { type Host, hostFor } from "../../plugin/ssh/host.js";
import { contextWith, specWith } from "../host/fixture.js";
import { addressOf, on, REPOSITORY_URL, Site, SSH_KEY, SSH_USER } from "./harness/index.js";
import type { HostSpec } from "../../plugin/host/system/spec.js";

/** Lists every file with its size and time of change. A login writes to the folders that are left out. */
export const LIST_FILES = `find /etc /usr /opt /home /root /var/lib /var/cache -xdev \\
  \\( -path /var/lib/systemd -o -path /var/lib/wtmpdb -o -path /var/lib/lastlog -o -path /var/lib/sudo \\) -prune \\
  -o -printf '%p %C@ %s\\n' | sort`;

/** A lab host that a test prepares by calling the plugin's functions, without an engine or a cluster. */
export class LoneMachine {
  readonly log: string[] = [];
  readonly site: Site;
  readonly ctx: Context;
  readonly host: Host;

  constructor(
    private readonly number: number,
    secrets: Record<string, string> = {},
  ) {
    this.site = new Site({ masters: [number] });
    process.env.KUBEWRIGHT_HOME = this.site.home;
    const note = (line: string) => void this.log.push(line);
    const logger = { debug: note, info: note, warn: console.log, error: console.log };
    this.ctx = { ...contextWith(secrets), logger, signal: new AbortController().signal };
    this.host = hostFor(this.ctx, { address: addressOf(number), ssh: { user: SSH_USER, key_file: SSH_KEY } });
  }

  /** A worker's, with the lab's repository and registry. */
  spec(settings: object = {}, changes: Partial<HostSpec> = {}): HostSpec {
    const { package_repository, registries, containerd_config } = this.site.inputs;
    const version = changes.version ?? "1.34.3";
    const kubeadmImagesConfig = `{apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration, kubernetesVersion: v${version}}`;
    const given = { package_repository, registries, containerd_config, ...settings };
    // Whatever a test leaves on the machine, it must not send it looking for Docker's own repository.
    const repositories = { containerd_url: REPOSITORY_URL, ...(given.package_repository as object) };
    return specWith(
      { role: "worker", kubeadmImagesConfig, ...changes },
      { ...given, package_repository: repositories },
    );
  }

  /** Without containerd's own files, and the shared memory of rpm's database, which a mere query touches. */
  async listFiles(): Promise<string[]> {
    const files = (await on(this.number, LIST_FILES)).split("\n");
    return files.filter((line) => !/^\/var\/lib\/(containerd|rpm\/rpmdb.sqlite-|rpm )/.test(line));
  }
}
