/** A local port that leads to the API over SSH, and so through any bastion. */
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import type { Cluster } from "../cluster/cluster.js";
import { joinedMasters, membersOf } from "../cluster/record.js";
import type { Logger } from "../context.js";
import { isKubewrightError, KubewrightError, messageOf } from "../errors.js";
import { API_PORT, type Endpoint } from "../settings/ranges.js";
import type { Host } from "../ssh/host.js";

/** An API server, and the machine from which it is reached. */
export interface ApiRoute {
  via: Pick<Host, "address" | "probe" | "forward">;
  to: Endpoint;
}

export interface Tunnel {
  port: number;
  close(): Promise<void>;
}

export function routesToApi(cluster: Cluster): ApiRoute[] {
  const { record, settings } = cluster;
  const { endpoint } = record;
  if (settings.existing && endpoint) {
    return membersOf(record).map(({ address }) => ({ via: cluster.host(address), to: endpoint }));
  }
  return joinedMasters(record).map(({ address, nodeAddress }) => ({
    via: cluster.host(address),
    to: { host: nodeAddress, port: API_PORT },
  }));
}

/** Tries the route that worked last first, so that a dead master delays only one connection. */
function connector(routes: ApiRoute[]): () => Promise<Duplex> {
  let preferred: ApiRoute | undefined;
  return async () => {
    const failures: string[] = [];
    for (const route of new Set(preferred ? [preferred, ...routes] : routes)) {
      try {
        const unreachable = routes.length > 1 ? await route.via.probe() : undefined;
        if (unreachable === undefined) {
          const stream = await route.via.forward(route.to.host, route.to.port);
          preferred = route;
          return stream;
        }
        failures.push(`${route.via.address}: ${unreachable}`);
      } catch (error) {
        if (!isKubewrightError(error) || routes.length === 1) throw error;
        failures.push(`${route.via.address}: ${error.problem.message}`);
      }
    }
    throw new KubewrightError({
      code: "api-unavailable",
      message: ["No API server can be reached.", ...failures].join("\n  "),
      advice: "See `kubewright status`. The machines' sshd must allow TCP forwarding.",
    });
  };
}

/** Listens on loopback only, and not before an API server has accepted a connection. Port 0 picks a free one. */
export async function openTunnel(routes: ApiRoute[], port: number, logger: Pick<Logger, "warn">): Promise<Tunnel> {
  const connect = connector(routes);
  (await connect()).destroy();

  const clients = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    clients.add(client);
    client.on("close", () => clients.delete(client)).on("error", () => client.destroy());
    connect().then(
      (api) => {
        if (client.destroyed) api.destroy();
        // Clients hang up in mid-stream all the time, as at the end of a watch.
        else pipeline(client, api, client, () => [client, api].forEach((end) => end.destroy()));
      },
      (error: unknown) => {
        if (server.listening) logger.warn(messageOf(error));
        client.destroy();
      },
    );
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error: unknown) => {
    throw new KubewrightError({
      code: "tunnel-port-unavailable",
      message: `The tunnel cannot listen on port ${port}: ${messageOf(error)}`,
      advice: "Choose another with --port; 0 picks a free one.",
    });
  });
  return {
    port: (server.address() as AddressInfo).port,
    async close() {
      const closed = once(server.close(), "close");
      for (const client of clients) client.destroy();
      await closed;
    },
  };
}
