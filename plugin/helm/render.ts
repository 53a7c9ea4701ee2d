/** Renders a chart without a cluster. */
import { isKubewrightError, KubewrightError } from "../errors.js";
import type { KubeObject } from "../kubernetes/objects.js";
import { badChart, type Chart, type ChartReader, loadChart } from "./chart.js";
import { objectsOfRelease } from "./manifest.js";
import type { Release } from "./release.js";
import { causeOf, type Helm, withHelm } from "./run.js";
import { hideSecrets } from "./values.js";

/** Errors that no cluster would mend. */
const CERTAIN = /values don't meet the specifications|chart requires kubeVersion|parse error at|missing in charts\//;

/** The chart's objects and hooks. Nothing, if it may need a cluster to render. */
export async function renderChart(
  helm: Helm,
  release: Release,
  chart: Chart,
  kubernetesVersion: string,
): Promise<KubeObject[] | undefined> {
  const flags = [`--namespace=${release.namespace}`, `--kube-version=${kubernetesVersion}`, "--values=-"];
  const input = JSON.stringify(release.values);
  const outcome = await helm.run(["template", release.name, chart.file, ...flags], { input });
  if (outcome.ok) return objectsOfRelease(outcome.stdout, release);
  if (chart.asksCluster && !CERTAIN.test(outcome.stderr)) return undefined;
  throw badChart(release, hideSecrets(causeOf(outcome), release), "Correct the chart or its values.");
}

/** For preflight: fetches Helm and the charts, and refuses values that a chart does not take. */
export async function checkReleases(
  reader: ChartReader,
  releases: Release[],
  kubernetesVersion: string,
): Promise<void> {
  if (releases.length === 0) return;
  const errors: KubewrightError[] = [];
  await withHelm(reader, async (helm) => {
    for (const release of releases) {
      try {
        await renderChart(helm, release, await loadChart(reader, helm, release), kubernetesVersion);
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
