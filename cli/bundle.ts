import type { Command } from "commander";
import { VERSIONS } from "../plugin/versions.js";

export function register(program: Command): void {
  program
    .command("bundle")
    .description("Make one archive of programs and images, for machines without internet")
    .requiredOption("--kubernetes-version <version>", "such as 1.34.3")
    .requiredOption("-o, --output <file>", "the archive to write")
    .option("--arch <arch>", "of the machines: amd64, arm64, ppc64le or s390x", "amd64")
    .option("--network <network>", "the pod network whose images are added", "weave")
    .option("--addon <name...>", "built-in add-ons whose images are added", [])
    .option("--image <reference...>", "more images, such as those of an ingress controller or add-ons", [])
    .option("--mirror <url>", "a server that has each download at URL/HOST/PATH")
    .option("--registry-mirror <url>", "a registry that has all the images")
    .option("--containerd-version <version>", "the release of containerd", VERSIONS.containerd)
    .option("--runc-version <version>", "the release of runc", VERSIONS.runc)
    .option("--cni-version <version>", "the release of the CNI plugins", VERSIONS.cniPlugins)
    .action(async (options: { output: string; network: string; addon: string[]; image: string[] }) => {
      const { parseRecipe } = await import("../plugin/bundle/recipe.js");
      const { buildBundle } = await import("../plugin/bundle/build.js");
      const { megabytes, progressOn } = await import("../plugin/bundle/progress.js");
      const { networkOf } = await import("../plugin/networks/networks.js");
      const { addonNamed } = await import("../plugin/addons/addons.js");
      const { ENDPOINTS } = await import("../plugin/endpoints/endpoints.js");
      const balancers = ENDPOINTS.flatMap((kind) => kind.workerImages?.() ?? []);
      const image = [
        ...(networkOf(options).images?.() ?? []),
        ...balancers,
        ...options.addon.flatMap((name) => addonNamed(name).images()),
        ...options.image,
      ];
      const recipe = parseRecipe({ ...options, image });
      const cancel = new AbortController();
      for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => cancel.abort(new Error("Cancelled.")));
      const bundle = await buildBundle(recipe, options.output, progressOn(process.stderr), cancel.signal);
      process.stderr.write(`Kubernetes ${recipe.version} for ${recipe.arch}, ${megabytes(bundle.size)}. SHA-256:\n`);
      console.log(`${bundle.sha256}  ${bundle.file}`);
    });
}
