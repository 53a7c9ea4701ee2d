import { bundleMisfit } from "../packages/bundle.js";
import type { System } from "../system/system.js";
import type { Finding } from "./finding.js";
import { findingOf } from "./report.js";
import type { HostSpec } from "../system/spec.js";
import { openBundle } from "../../bundle/read.js";

export async function checkBundle(system: System, spec: HostSpec): Promise<Finding[]> {
  if (spec.settings.install_from !== "bundle") return [];
  try {
    const misfit = bundleMisfit(await openBundle(spec.settings.bundle_file), system, spec);
    return misfit ? [{ check: "bundle", ...misfit }] : [];
  } catch (error) {
    return [findingOf("bundle", error, "Make the archive again with `kubewright bundle`.")];
  }
}
