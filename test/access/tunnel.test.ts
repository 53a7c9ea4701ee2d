import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { after, afterEach, before, describe, it } from "mocha";
import { openTunnel, type Tunnel, type ApiRoute } from "../../plugin/kubernetes/tunnel.js";
import { KubewrightError } from "../../plugin/errors.js";

describe("a tunnel", () => {
  const echo = createServer((socket) => socket.on("error", () => undefined).pipe(socket));
  const tunnels: Tunnel[] = [];
  before(() => once(echo.listen(0, "127.0.0.1"), "listening"));
  after(() => void echo.close());
  afterEach(() => Promise.all(tunnels.splice(0).map((tunnel) => tunnel.close())));
  const echoPort = (): number => (echo.address() as AddressInfo).port;

  /** A master that is "up", "dead", or "idle": reachable, but without an API server. */
  function master(address: string, state: string): ApiRoute & { state: string; asked: number } {
    const probe = (): Promise<string | undefined> => {
      route.asked++;
      return Promise.resolve(route.state === "dead" ? "no answer" : undefined);
    };
    const forward = (host: string, port: number) =>
      route.state === "up"
        ? Promise.resolve(connect(port, host))
        : Promise.reject(new KubewrightError({ code: "ssh-forward-failed", message: "refused" }));
    const route = { state, asked: 0, to: { host: "127.0.0.1", port: echoPort() }, via: { address, probe, forward } };
    return route;
  }

  async function open(routes: ApiRoute[], port = 0, warnings: string[] = []): Promise<Tunnel> {
    const tunnel = await openTunnel(routes, port, { warn: (text) => warnings.push(text) });
    tunnels.push(tunnel);
    return tunnel;
  }

  async function send({ port }: Tunnel, text: string): Promise<string> {
    const parts = await connect(port, "127.0.0.1")
      .end(text)
      .toArray()
      .catch(() => []);
    return parts.join("");
  }

  it("carries a large exchange to its end", async () => {
    const text = "0123456789".repeat(300_000);
    assert.ok((await send(await open([master("a", "up")]), text)) === text);
  });

  it("moves to another master, stays there, and outlives an outage", async () => {
    const [a, b] = [master("a", "up"), master("b", "up")];
    const warnings: string[] = [];
    const tunnel = await open([a, b], 0, warnings);
    a.state = "dead";
    assert.deepEqual([await send(tunnel, "one"), await send(tunnel, "two"), a.asked], ["one", "two", 2]);
    b.state = "idle";
    assert.equal(await send(tunnel, "lost"), "");
    assert.match(warnings.join(), /b: refused\n {2}a: no answer/);
    a.state = "up";
    assert.equal(await send(tunnel, "back"), "back");
  });

  it("does not open without an API server, or on a port that is taken", async () => {
    await assert.rejects(open([master("a", "dead"), master("b", "idle")]), { code: "api-unavailable" });
    await assert.rejects(open([master("a", "up")], echoPort()), { code: "tunnel-port-unavailable" });
  });

  it("ends open connections when it closes", async () => {
    const tunnel = await openTunnel([master("a", "up")], 0, console);
    const client = connect(tunnel.port, "127.0.0.1");
    client.write("watch");
    await once(client, "data");
    await Promise.all([tunnel.close(), once(client, "close")]);
    assert.equal(client.destroyed, true);
  });
});
