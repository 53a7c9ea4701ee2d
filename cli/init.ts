import { dump } from "js-yaml";
import { existsSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { KubewrightError } from "../plugin/errors.js";
import { expandHome } from "../plugin/home.js";
import { misuse, type Session } from "./session.js";

const USUAL_KEYS = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];

/** Writes the few inputs that every cluster needs. On a terminal, and without --masters, it asks for them. */
export async function init(session: Session, file = "inputs.yaml"): Promise<void> {
  const { flags } = session;
  if (existsSync(file) && !flags.force) {
    const advice = "Name another file, or pass --force to replace it.";
    throw new KubewrightError({ code: "already-exists", message: `${file} already exists.`, advice });
  }
  const asks = process.stdin.isTTY && flags.masters === undefined;
  const value = async (given: string | undefined, question: string, fallback = ""): Promise<string> => {
    if (given !== undefined || !asks) return given ?? fallback;
    const answer = await session.ask(`${question}${fallback && ` [${fallback}]`}: `);
    return (answer ?? misuse("No answer was given.", "Nothing was written.")) || fallback;
  };
  const addresses = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

  const masters = addresses(await value(flags.masters, "Addresses of the masters"));
  if (masters.length === 0)
    misuse("A cluster needs a master.", "Run `kubewright init --masters ADDRESS --workers ADDRESS,ADDRESS`.");
  const workers = addresses(await value(flags.workers, "Addresses of the workers, if any"));
  const user = await value(flags.user, "SSH user, with sudo", "ubuntu");
  const key = await value(
    flags.keyFile,
    "SSH private key (none for the agent)",
    USUAL_KEYS.find((path) => existsSync(expandHome(path))),
  );
  const virtualIp = await value(
    flags.virtualIp,
    "A free address for the API (needed for several masters, now or later)",
  );
  if (masters.length > 1 && !virtualIp) {
    session.warn("Several masters need a stable endpoint: add virtual_ip or control_plane_endpoint to the file.");
  }

  const inputs = {
    master_hosts: masters,
    worker_hosts: workers,
    master_count: masters.length,
    worker_count: workers.length,
    ssh: { user, key_file: key === "" || key === "none" ? undefined : key.startsWith("~") ? key : resolve(key) },
    virtual_ip: virtualIp || undefined,
    kubernetes_version: flags.kubernetesVersion?.replace(/^v/, ""),
    network: flags.network,
  };
  const header =
    "# Machines listed beyond a count are spares. `kubewright blueprints inputs cluster.yaml` lists all inputs.\n";
  writeFileSync(file, header + dump(inputs, { flowLevel: 1, skipInvalid: true, quotingType: '"' }));
  const next = ["plan", "install"].map((verb) => `  kubewright ${verb} blueprints/cluster.yaml -i ${file}`);
  session.result({ file: resolve(file), inputs }, () => [`Wrote ${file}. Next:`, ...next].join("\n"));
}
