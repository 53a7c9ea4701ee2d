import type { Command } from "commander";
import { VERSIONS } from "../plugin/versions.js";
import { actionsOf, declare } from "./options.js";

const actions = actionsOf(() => import("./make-bundle.js"));

export function register(program: Command): void {
  declare(program, "bundle", actions("makeBundle"), "inputs")
    .description("Make one archive of programs, charts and images, for machines without internet")
    .requiredOption("-o, --output <file>", "the archive to write")
    .option("--kubernetes-version <version>", "such as 1.34.3 (default: that of the inputs)")
    .option("--arch <arch>", "of the machines: amd64, arm64, ppc64le or s390x", "amd64")
    .option("--network <network>", "the pod network that is added (default: that of the inputs, or weave)")
    .option("--addon <name...>", "built-in add-ons that are added", [])
    .option("--image <reference...>", "more images, such as those of your workloads", [])
    .option(
      "--helm-platform <os-arch...>",
      "where kubewright will run Helm, or none (default: here, and Linux on --arch)",
    )
    .option("--mirror <url>", "a server that has each download at URL/HOST/PATH")
    .option("--registry-mirror <url>", "a registry that has all the images")
    .option("--containerd-version <version>", "the release of containerd", VERSIONS.containerd)
    .option("--runc-version <version>", "the release of runc", VERSIONS.runc)
    .option("--cni-version <version>", "the release of the CNI plugins", VERSIONS.cniPlugins)
    .addHelpText("after", "\nExample:\n  kubewright bundle -i inputs.yaml -o bundle.tar");
}
