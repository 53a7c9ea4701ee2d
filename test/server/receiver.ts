import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Alert } from "../../server/monitoring/webhooks.js";

/** Takes webhooks on loopback. It answers with the `statuses` in turn, and then with 200. */
export async function startReceiver() {
  const alerts: Alert[] = [];
  const statuses: number[] = [];
  const server = createServer((request, response) => {
    void json(request).then((alert) => {
      const status = statuses.shift() ?? 200;
      if (status === 200) alerts.push(alert as Alert);
      response.writeHead(status, { connection: "close" }).end();
    });
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    alerts,
    statuses,
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/hook/t0ken`,
    close: () => server.close(),
  };
}
