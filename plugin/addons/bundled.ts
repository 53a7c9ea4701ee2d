/** What a bundle must hold besides Kubernetes itself: the images, downloads and charts of a network and of add-ons. */
import { readFile } from "node:fs/promises";
import type { Extras } from "../bundle/build.js";
import type { NodeInfo } from "../context.js";
import { ENDPOINTS } from "../endpoints/endpoints.js";
import { chartKey, loadChart } from "../helm/chart.js";
import { imagesIn } from "../helm/manifest.js";
import { helmDownload } from "../helm/program.js";
import { describeRelease, type Release } from "../helm/release.js";
import { renderChart } from "../helm/render.js";
import { withHelm } from "../helm/run.js";
import { readInputs } from "../kinds/inputs.js";
import { type ManifestReader, readManifest } from "../kubernetes/applied/source.js";
import { manifest as manifestNetwork } from "../networks/manifest.js";
import { networkOf } from "../networks/networks.js";
import { ingressProperties, manifestSource } from "../settings/addon.js";
import type { Settings } from "../settings/cluster.js";
import { isA } from "../cluster/pools.js";
import { readAddon } from "./addon-node.js";
import type { Addon } from "./addon.js";
import { addonNamed } from "./addons.js";
import { servicesOn } from "./services.js";

export interface BundleRequest {
  kubernetesVersion: string;
  network: string;
  /** The names of built-in add-ons. */
  addons: string[];
  /** Where kubewright will run, such as linux-amd64. */
  helmPlatforms: string[];
  mirror?: string;
  /** Those of the cluster that the bundle is for, if they are known. */
  settings?: Settings;
  nodes: NodeInfo[];
}

export interface Contents extends Extras {
  images: string[];
}

async function chartContents(
  ctx: ManifestReader,
  releases: Release[],
  { mirror = "", kubernetesVersion }: BundleRequest,
): Promise<Omit<Contents, "downloads">> {
  const contents: Omit<Contents, "downloads"> = { images: [], charts: [] };
  if (releases.length === 0) return contents;
  const reader = { ctx, settings: { install_from: "packages" as const, bundle_file: "", download_mirror: mirror } };
  await withHelm(reader, async (helm) => {
    for (const release of releases) {
      const chart = await loadChart(reader, helm, release);
      const objects = await renderChart(helm, release, chart, kubernetesVersion);
      if (objects) contents.images.push(...imagesIn(objects));
      else ctx.logger.warn(`The ${describeRelease(release)} renders only on a cluster. Add its images with --image.`);
      if ("reference" in release.chart)
        contents.charts.push({ key: chartKey(release.chart), archive: await readFile(chart.file) });
    }
  });
  return contents;
}

export async function contentsFor(ctx: ManifestReader, request: BundleRequest): Promise<Contents> {
  const { settings, nodes } = request;
  const own = await Promise.all(nodes.filter((node) => isA(node, "Addon")).map((node) => readAddon(ctx, node)));
  const addons: Addon[] = [
    ...[...request.addons, ...own.flatMap(({ builtin }) => builtin || [])].map(addonNamed),
    ...(settings ? servicesOn({ settings }) : []),
  ];
  const network = networkOf(request);
  const parts = [network, ...addons];
  const ingresses = nodes
    .filter((node) => isA(node, "Ingress"))
    .map((node) => readInputs(ingressProperties, node.properties));
  const source =
    settings && network === manifestNetwork && manifestSource.parse(Reflect.get(settings, "network_manifest"));
  const networkObjects = source ? await readManifest(ctx, "network_manifest", source) : [];
  const releases = own.flatMap(({ release }) => release ?? []);
  const { images, charts } = await chartContents(ctx, releases, request);
  const needsHelm = releases.length > 0 || parts.some((part) => part.chart !== undefined);
  return {
    images: [
      ...parts.flatMap((part) => part.images?.(settings) ?? []),
      ...ENDPOINTS.flatMap((kind) => kind.workerImages?.(settings) ?? []),
      ...ingresses.flatMap(({ enabled, image }) => (enabled ? image : [])),
      ...imagesIn([...networkObjects, ...own.flatMap(({ objects }) => objects)]),
      ...images,
    ],
    downloads: [
      ...parts.flatMap((part) => part.downloads?.(settings) ?? []),
      ...(needsHelm ? request.helmPlatforms.map(helmDownload) : []),
    ],
    charts,
  };
}
