/** Renders a chart without a cluster. */
import type { Cluster } from "../cluster/cluster.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import type { KubeObject } from "../kubernetes/objects.js";
import { badChart, type Chart, loadChart } from "./chart.js";
import { objectsOfRelease } from "./manifest.js";
import type { Release } from "./release.js";
import { causeOf, type Helm, withHelm } from "./run.js";
import { hideSecrets } from "./values.js";

/** Errors that no cluster would mend. */
const CERTAIN = /values don't meet the specifications|chart requires kubeVersion|parse error at|missing in charts\//;

/** The chart's objects and hooks. If it may need a cluster to render, `onDoubt` gets the error instead. */
export async function renderChart(
  helm: Helm,
  release: Release,
  chart: Chart,
  kubernetesVersion: string,
  onDoubt?: (error: KubewrightError) => void,
): Promise<KubeObject[] | undefined> {
  const flags = [`--namespace=${release.namespace}`, `--kube-version=${kubernetesVersion}`, "--values=-"];
  const input = JSON.stringify(release.values);
  const outcome = await helm.run(["template", release.name, chart.file, ...flags], { input });
  if (outcome.ok) return objectsOfRelease(outcome.stdout, release);
  const error = badChart(release, hideSecrets(causeOf(outcome), release), "Correct the chart or its values.");
  if (!chart.asksCluster || CERTAIN.test(outcome.stderr)) throw error;
  onDoubt?.(error);
  return undefined;
}

/** For preflight: fetches Helm and the charts, and refuses values that a chart does not take. */
export async function checkReleases(cluster: Cluster, releases: Release[], ofNetwork?: Release): Promise<void> {
  if (releases.length === 0) return;
  const errors: KubewrightError[] = [];
  const { ctx, record, settings } = cluster;
  await withHelm(cluster, async (helm) => {
    for (const release of releases) {
      const onDoubt = (error: KubewrightError): void => {
        // A running cluster is asked later. A new one has nothing before its network.
        if (record.initialised) return;
        if (release === ofNetwork) throw error;
        ctx.logger.warn(
          `${error.problem.message}\nIt is installed only if the add-ons before it supply what it lacks.`,
        );
      };
      try {
        await renderChart(helm, release, await loadChart(cluster, helm, release), settings.kubernetes_version, onDoubt);
      } catch (error) {
        if (!isKubewrightError(error)) throw error;
        errors.push(error);
      }
    }
  });
  const last = errors.pop();
  if (!last) return;
  const message = [...errors.map((error) => error.message), last.problem.message].join("\n");
  throw new KubewrightError({ ...last.problem, message });
}
