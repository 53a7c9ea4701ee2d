/** What `cfy profiles use` and `cfy status` ask. They expect a manager, a broker and a database on one machine. */
import { KubewrightError } from "../../plugin/errors.js";
import { VIEWER } from "../auth/roles.js";
import { list } from "../http/listing.js";
import type { Routes } from "./route.js";

/** The version of Cloudify whose API this follows. The edition `premium` would make `cfy` ask for a licence. */
export const VERSION = { version: "7.0.5", edition: "community" };

export const statusRoutes: Routes = (api) => {
  api.get("/version", VIEWER, () => VERSION);
  api.get("/status", VIEWER, () => ({
    status: "OK",
    services: { kubewright: { status: "Active", is_remote: false } },
  }));
  api.get("/maintenance", VIEWER, () => ({ status: "deactivated" }));
  for (const path of ["/managers", "/brokers", "/db-nodes"]) {
    api.get(path, VIEWER, ({ hostname: host }) => {
      const addresses = { hostname: host, host, private_ip: host, public_ip: host, networks: { default: host } };
      return list([{ name: "kubewright", ...addresses, ...VERSION }], {});
    });
  }
  // `cfy` asks for these in passing, and goes on only after a 404.
  for (const path of ["/provider/context", "/config"]) {
    api.get(path, VIEWER, () => {
      const advice = "Its settings are the options of the command.";
      throw new KubewrightError({ code: "not-found", message: `${path} is not offered by kubewright serve.`, advice });
    });
  }
};
