/** Helm's commands on a cluster. They reach the API through a tunnel over SSH, and so through any bastion. */
import type { Cluster } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { base64, readKubeconfig } from "../kubernetes/kubeconfig.js";
import { onMaster } from "../kubernetes/kubectl.js";
import type { KubeObject } from "../kubernetes/objects.js";
import { openTunnel, routesToApi } from "../kubernetes/tunnel.js";
import { sh } from "../ssh/shell.js";
import type { Chart } from "./chart.js";
import { type History, LABELS, ownerLabel, type Revision } from "./history.js";
import { objectsOfRelease } from "./manifest.js";
import { DEFAULT_TIMEOUT_SECONDS, describeRelease, type Release, type ReleaseName } from "./release.js";
import { causeOf, type Helm, type Outcome } from "./run.js";
import { hideSecrets } from "./values.js";

const MESSAGE_CHARACTERS = 3000;

type Target = ReleaseName & Partial<Release>;

export function helmFailed(release: Target, step: string, lines: string[], advice: string): KubewrightError {
  const { values = {}, secrets } = release;
  const hidden = lines.map((line) => hideSecrets(line, { values, secrets }).slice(0, MESSAGE_CHARACTERS));
  const message = hidden.join("\n").replaceAll("\n", "\n  ");
  return new KubewrightError({ code: "helm-failed", step: `${step} the ${describeRelease(release)}`, message, advice });
}

export class HelmClient {
  constructor(
    private readonly helm: Helm,
    private readonly kubeconfig: string,
    private readonly release: Target,
  ) {}

  /** After a first install that failed, --replace runs the hooks of an install again, which an upgrade would not. */
  deploy(id: string, chart: Chart, { deployed, next }: History): Promise<Outcome> {
    const labels = { [LABELS.set]: ownerLabel(id), [LABELS.chart]: chart.digest, [LABELS.revision]: next };
    const flags = [
      ...(deployed ? ["--reset-values"] : ["--create-namespace", "--replace"]),
      ...Object.entries(labels).map(([key, value]) => `--labels=${key}=${value}`),
      ...this.applyFlags(deployed),
    ];
    return this.run(deployed ? "upgrade" : "install", [chart.file, "--values=-", ...flags]);
  }

  /** What an upgrade would apply. */
  async tryUpgrade(chart: Chart): Promise<KubeObject[] | Outcome> {
    const flags = ["--values=-", "--reset-values", "--dry-run=server", "--output=json"];
    const outcome = await this.run("upgrade", [chart.file, ...flags]);
    if (!outcome.ok) return outcome;
    return objectsOfRelease((JSON.parse(outcome.stdout) as { manifest?: string }).manifest ?? "", this.release);
  }

  rollBack(to: Revision): Promise<Outcome> {
    return this.run("rollback", [String(to.number), ...this.applyFlags(to)]);
  }

  async uninstall({ deployed }: History): Promise<void> {
    const outcome = await this.run("uninstall", ["--wait", ...(deployed ? [] : ["--no-hooks"])]);
    if (outcome.ok) return;
    const { name, namespace } = this.release;
    const advice = `Mend the cause and run the command again, or run \`helm -n ${namespace} uninstall ${name} --no-hooks\`.`;
    throw helmFailed(this.release, "uninstall", [causeOf(outcome)], advice);
  }

  /** A release keeps its way of applying. On the server's side, Helm would stop at a field that was edited by hand. */
  private applyFlags(deployed: Revision | undefined): string[] {
    const method =
      deployed?.isServerSide === false ? ["--server-side=false"] : ["--server-side=true", "--force-conflicts"];
    return [
      ...(this.release.wait === false ? [] : ["--wait", "--wait-for-jobs"]),
      ...(this.helm.program.major >= 4 ? method : []),
    ];
  }

  private run(command: string, words: string[]): Promise<Outcome> {
    const { name, namespace, values = {}, timeoutSeconds = DEFAULT_TIMEOUT_SECONDS } = this.release;
    return this.helm.run([command, name, ...words, `--namespace=${namespace}`, `--timeout=${timeoutSeconds}s`], {
      input: JSON.stringify(values),
      files: { KUBECONFIG: this.kubeconfig },
      // Helm gives each hook the whole timeout.
      timeoutSeconds: 600 + 10 * timeoutSeconds,
    });
  }
}

/** Only the credentials are taken from the machine's kubeconfig, which could also name a program to run. */
export function tunnelKubeconfig(admin: string, port: number, isOwnCluster: boolean): string {
  const { endpoint, caCertificate, user } = readKubeconfig(admin);
  const credentials = ["client-certificate-data", "client-key-data", "token"].map((key) => [key, user[key]]);
  const cluster = {
    server: `https://127.0.0.1:${port}`,
    "certificate-authority-data": base64(caCertificate),
    // Every certificate that kubeadm makes for an API server has that name.
    "tls-server-name": isOwnCluster ? "kubernetes" : endpoint.host,
  };
  const name = "kubewright";
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster }],
    users: [{ name, user: Object.fromEntries(credentials) as object }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  });
}

export async function withClient<T>(
  cluster: Cluster,
  helm: Helm,
  release: Target,
  use: (client: HelmClient) => Promise<T>,
): Promise<T> {
  const admin = await onMaster(cluster, "read the admin's kubeconfig", sh`kubectl config view --minify --flatten`);
  const tunnel = await openTunnel(routesToApi(cluster), 0, cluster.ctx.logger);
  try {
    return await use(new HelmClient(helm, tunnelKubeconfig(admin, tunnel.port, !cluster.settings.existing), release));
  } finally {
    await tunnel.close();
  }
}
