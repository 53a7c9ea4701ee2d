/** Stands in for the kubelets of many hosts at a real API server: it registers each Node as Ready, and renews its Lease. */
import { createHash } from "node:crypto";
import { constants, openSync } from "node:fs";
import { Agent, request } from "node:https";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { onHost } from "../lab/hosts/shell.js";
import { addressOf, DEFAULT_VERSION } from "../lab/system/layout.js";
import { readKubeconfig } from "../plugin/kubernetes/kubeconfig.js";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
/** As a kubelet does. */
const RENEW_MS = 10_000;
/** An update waits for a renewal after each restart. Long waits would hide what grows in kubewright itself. */
const AFTER_RESTART_MS = [1000, 1000, 1000, 1000, 2000, 2000];

/** About as large as a real Node. It has too little CPU for CoreDNS, which must run on the real master. */
function nodeObject(name: string, address: string): object {
  const now = new Date().toISOString();
  const condition = (type: string, status: string): object => ({
    ...{ type, status, lastHeartbeatTime: now, lastTransitionTime: now },
    ...{ reason: "StandIn", message: "a stand-in kubelet is posting this status" },
  });
  const capacity = { cpu: "50m", memory: "4Gi", pods: "110", "ephemeral-storage": "40Gi" };
  const images = Array.from({ length: 10 }, (_, index) => {
    const image = `registry.example.org/team/service-${index}`;
    const digest = createHash("sha256").update(image).digest("hex");
    return { names: [`${image}@sha256:${digest}`, `${image}:1.0`], sizeBytes: 50_000_000 };
  });
  const labels = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" };
  return {
    metadata: { name, labels },
    status: {
      capacity,
      allocatable: capacity,
      addresses: [
        { type: "InternalIP", address },
        { type: "Hostname", address: name },
      ],
      conditions: [
        ...["MemoryPressure", "DiskPressure", "PIDPressure"].map((type) => condition(type, "False")),
        condition("Ready", "True"),
      ],
      nodeInfo: { kubeletVersion: `v${DEFAULT_VERSION}`, operatingSystem: "linux", architecture: "amd64" },
      images,
    },
  };
}

export class Kubelets {
  /** How often each has started, by name. */
  readonly starts = new Map<string, number>();
  readonly #running = new Map<string, AbortController>();
  readonly #announcements: Socket;
  #agent?: Promise<Agent>;

  /** A host writes its name and address to the FIFO when its kubelet starts. */
  constructor(
    fifo: string,
    private readonly master: number,
  ) {
    const fd = openSync(fifo, constants.O_RDWR | constants.O_NONBLOCK);
    this.#announcements = new Socket({ fd, writable: false });
    createInterface({ input: this.#announcements }).on("line", (line) => {
      const [name = "", address = ""] = line.split(" ");
      const life = new AbortController();
      this.#running.get(name)?.abort();
      this.#running.set(name, life);
      this.starts.set(name, (this.starts.get(name) ?? 0) + 1);
      this.#run(name, address, life.signal).catch((error: unknown) => {
        if (!life.signal.aborted) console.error(`The stand-in kubelet of ${name} has ended: ${String(error)}`);
      });
    });
  }

  async stop(): Promise<void> {
    this.#announcements.destroy();
    for (const life of this.#running.values()) life.abort();
    (await this.#agent)?.destroy();
  }

  async #run(name: string, address: string, signal: AbortSignal): Promise<void> {
    const spec = (): object => {
      const renewTime = new Date().toISOString().replace("Z", "000Z");
      return { holderIdentity: name, leaseDurationSeconds: 40, renewTime };
    };
    const isNew = this.starts.get(name) === 1;
    if (isNew) {
      await this.#send("POST", "/api/v1/nodes", nodeObject(name, address), signal);
      await this.#send("POST", LEASES, { metadata: { name }, spec: spec() }, signal);
    }
    for (const pauses = isNew ? [] : [0, ...AFTER_RESTART_MS]; ;) {
      await sleep(pauses.shift() ?? RENEW_MS, undefined, { signal });
      await this.#send("PATCH", `${LEASES}/${name}`, { spec: spec() }, signal);
    }
  }

  /** A busy API server is asked again. */
  async #send(method: string, path: string, body: object, signal: AbortSignal): Promise<void> {
    const agent = await (this.#agent ??= this.#logIn());
    const headers = { "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json" };
    for (;;) {
      const { status, answer } = await new Promise<{ status: number; answer: string }>((resolve) => {
        const fail = (error: Error): void => resolve({ status: 503, answer: error.message });
        request({ host: addressOf(this.master), port: 6443, method, path, headers, agent }, (response) => {
          text(response).then((answer) => resolve({ status: response.statusCode ?? 500, answer }), fail);
        })
          .on("error", fail)
          .end(JSON.stringify(body));
      });
      if (status < 300 || status === 409) return;
      if (status < 429) throw new Error(`${method} ${path}: ${answer}`);
      await sleep(1000, undefined, { signal });
    }
  }

  async #logIn(): Promise<Agent> {
    const { caCertificate, user } = readKubeconfig(await onHost(this.master, "cat /etc/kubernetes/admin.conf"));
    const [cert, key] = ["certificate", "key"].map((part) => Buffer.from(user[`client-${part}-data`] ?? "", "base64"));
    return new Agent({ keepAlive: true, maxSockets: 8, ca: caCertificate, cert, key });
  }
}
