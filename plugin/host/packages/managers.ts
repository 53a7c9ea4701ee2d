import type { System } from "../system/system.js";
import { apt } from "./apt.js";
import { dnf } from "./dnf.js";
import type { PackageManager } from "./order.js";

export function managerOf({ packageManager }: System): PackageManager {
  return packageManager === "dnf" ? dnf : apt;
}
