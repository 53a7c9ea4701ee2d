/** kubewright's side of the groups that build clusters. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { labInputs } from "../lab/inputs.js";
import { withDelay } from "./delay.js";
import { hostsOf, type Topology } from "./machines.js";
import type { Cli, Sample } from "./measure.js";
import { endpointOf } from "./peers.js";

export const inputsOf = (cli: Cli): string => join(cli.home, "inputs.json");

export function installOurs(cli: Cli, topology: Topology, spareWorkers: number[] = [], more = {}): Promise<Sample> {
  const endpoint = topology.masters.length > 1 && { control_plane_endpoint: endpointOf(topology) };
  const inputs = { ...labInputs({ ...topology, spareWorkers }), install_from: "preinstalled", ...endpoint, ...more };
  writeFileSync(inputsOf(cli), JSON.stringify(inputs));
  return cli.run(["install", "blueprints/cluster.yaml", "-d", "bench", "-i", inputsOf(cli)]);
}

export function installFromAfar(cli: Cli, topology: Topology, roundTripMs: number): Promise<Sample> {
  return withDelay(hostsOf(topology), roundTripMs, (entryOf) => {
    const hosts = { master_hosts: topology.masters.map(entryOf), worker_hosts: topology.workers.map(entryOf) };
    return installOurs(cli, topology, [], hosts);
  });
}
