/** The lock's scripts run in a real shell on each machine. A stand-in for kubectl keeps the Lease in a shared file. */
import assert from "node:assert/strict";
import { existsSync, rmSync } from "node:fs";
import { beforeEach, describe, it } from "mocha";
import type { Cluster } from "../../plugin/cluster/cluster.js";
import { acceptRevision, releaseLock, withLock } from "../../plugin/kubernetes/lock.js";
import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import type { Host } from "../../plugin/ssh/host.js";
import type { Script } from "../../plugin/ssh/shell.js";
import { Sandbox } from "../host/fixture.js";
import { Deployment } from "../plugin/deployment.js";

const kubectlOf = (api: Sandbox): string => `cd '${api.folder}'
[ ! -s fault ] || { cat fault >&2; exit 1; }
case "$*" in
  *' get '*) cat lease 2>/dev/null || : ;;
  *' patch '*) sed -i 's/"holderIdentity":"[^"]*",//' lease ;;
  *) cat >lease ;;
esac`;
const DOWN = "The connection to the server 192.0.2.1:6443 was refused";
const BROKEN = 'Error from server (InternalError): failed calling webhook "deny.example.org"';

describe("the cluster's lock", () => {
  const api = new Sandbox();
  const machines = [new Sandbox(), new Sandbox(), new Sandbox()];
  let dead: Set<string>;
  let secrets: (key: string) => string | undefined;
  let [clock, executions] = [0, 0];

  function pass(seconds: number): void {
    clock += seconds;
    for (const machine of machines) machine.program("date", `echo ${clock}`);
  }

  beforeEach(() => {
    [dead, secrets, clock] = [new Set(), () => "a secret", 1_900_000_000];
    for (const machine of machines) {
      machine.write("etc/kubernetes/admin.conf", "");
      machine.program("kubectl", kubectlOf(api));
    }
    pass(0);
  });

  function hostAt(address: string): Host {
    const machine = machines[Number(address.split(".").at(-1)) - 1]!;
    function reach(): Sandbox {
      if (dead.has(address)) throw new KubewrightError({ code: "ssh-unreachable", message: "no route" });
      return machine;
    }
    return {
      address,
      probe: async () => (dead.has(address) ? "no route" : undefined),
      attempt: async (_step: string, script: Script) => reach().attempt(script),
      run: async (_step: string, script: Script) => reach().run(script),
    } as Host;
  }

  /** One operator's state: of the cluster with two masters, or of workers that were added to it. */
  function operator({ existing = false, initialised = true } = {}) {
    const deployment = new Deployment({ master: existing ? 0 : 2, worker: 1 }, { existing });
    deployment.record.initialised = initialised;
    return (workflow: string, parameters: Properties = {}): Cluster => {
      const { cluster } = deployment.node("w1", { executionId: `e${++executions}` });
      const quiet = (): void => undefined;
      Object.assign(cluster.ctx, {
        workflow,
        parameters,
        deploymentId: "prod",
        logger: { debug: quiet, warn: quiet },
        secrets: { get: async (key: string) => secrets(key) },
      });
      cluster.host = hostAt;
      pass(1);
      return cluster;
    };
  }

  const work = (cluster: Cluster): Promise<string> => withLock(cluster, async () => "done");
  const refused = (cluster: Cluster, code: string): Promise<void> =>
    assert.rejects(
      withLock(cluster, async () => assert.fail("The work ran without the lock.")),
      { code },
    );
  async function complete(cluster: Cluster): Promise<void> {
    assert.equal(await work(cluster), "done");
    await releaseLock(cluster);
  }

  it("keeps a second operator out, who is out of date afterwards until an adopt", async () => {
    const [ada, bob] = [operator(), operator()];
    const scale = ada("scale");
    await work(scale);
    await refused(bob("scale"), "cluster-locked");
    await releaseLock(scale);
    await refused(bob("scale"), "state-outdated");
    await acceptRevision(bob("adopt"));
    await complete(bob("scale"));
    await refused(ada("heal"), "state-outdated");
  });

  for (const workflow of ["install", "scale", "heal", "update", "upgrade", "maintain", "stop", "uninstall", "custom"]) {
    it(`stops ${workflow} when the API answers with an error`, async () => {
      api.write("fault", BROKEN);
      await refused(operator()(workflow), "cluster-lock-failed");
    });
  }

  it("is taken on the masters while no API server answers, and holds once one is back", async () => {
    const [ada, bob] = [operator(), operator()];
    api.write("fault", DOWN);
    const heal = ada("heal");
    assert.equal(await work(heal), "done");
    await refused(bob("restore"), "cluster-locked");
    api.write("fault", "");
    await refused(bob("scale"), "cluster-locked");
    await releaseLock(heal);
    await refused(bob("scale"), "state-outdated");
    await complete(ada("scale"));
  });

  it("does not let an outdated state restore or update because the API is down", async () => {
    const [ada, bob] = [operator(), operator()];
    await complete(ada("scale"));
    api.write("fault", DOWN);
    for (const workflow of ["restore", "update", "heal"]) await refused(bob(workflow), "state-outdated");
    await complete(ada("restore"));
  });

  it("does not mistake an old file on a surviving master for news", async () => {
    const [ada, bob] = [operator(), operator()];
    api.write("fault", DOWN);
    await complete(ada("heal"));
    api.write("fault", "");
    await acceptRevision(bob("adopt"));
    dead.add("192.0.2.2");
    await complete(bob("scale"));
    dead = new Set(["192.0.2.1"]);
    api.write("fault", DOWN);
    await complete(bob("heal"));
  });

  it("lets one of two racing operators in", async () => {
    api.write("fault", DOWN);
    const results = await Promise.allSettled([work(operator()("heal")), work(operator()("heal"))]);
    assert.deepEqual(results.map(({ status }) => status).sort(), ["fulfilled", "rejected"]);
  });

  it("lets certificates be renewed when the API no longer knows the admin", async () => {
    api.write("fault", "error: You must be logged in to the server (Unauthorized)");
    await work(operator()("renew_certificates"));
    await refused(operator()("renew_certificates"), "cluster-locked");
  });

  it("is kept on the workers when all masters are gone", async () => {
    dead = new Set(["192.0.2.1", "192.0.2.2"]);
    await work(operator()("restore"));
    await refused(operator()("restore"), "cluster-locked");
  });

  it("stops all but a restore when no machine answers", async () => {
    dead = new Set(["192.0.2.1", "192.0.2.2", "192.0.2.3"]);
    await refused(operator()("heal"), "cluster-lock-failed");
    assert.equal(await work(operator()("restore")), "done");
  });

  it("stops a workflow whose lock has expired and passed to another", async () => {
    const [ada, bob] = [operator(), operator()];
    const upgrade = ada("upgrade");
    await work(upgrade);
    pass(121);
    await acceptRevision(bob("adopt"));
    await work(bob("scale"));
    await upgrade.change(({ lock }) => void (lock.renewedAt = 0));
    await refused(upgrade, "cluster-lock-lost");
  });

  it("refuses at once a user from whom the cluster's secrets are hidden", async () => {
    secrets = () => {
      throw new KubewrightError({ code: "secret-hidden", message: "hidden" });
    };
    await refused(operator()("uninstall"), "secret-hidden");
    assert.ok(!existsSync(api.path("lease")));
  });

  it("tells an outdated operator who made the last change", async () => {
    await complete(operator()("upgrade"));
    await assert.rejects(work(operator()("scale")), { code: "state-outdated", message: /\(upgrade by \S+\)/ });
  });

  describe("of a first install", () => {
    const newcomer = () => operator({ initialised: false });

    it("is kept on the masters, and names its holder", async () => {
      await work(newcomer()("install"));
      assert.ok(!existsSync(api.path("lease")));
      await assert.rejects(work(newcomer()("install")), { code: "cluster-locked", message: /install by \S+/ });
    });

    it("is free for another state once the install has failed, or 120 s after it was killed", async () => {
      await complete(newcomer()("install"));
      await work(newcomer()("install"));
      pass(121);
      await work(newcomer()("install"));
    });

    it("moves into the API as soon as there is one", async () => {
      const install = newcomer()("install");
      await work(install);
      await install.change((record) => void (record.initialised = true));
      pass(1);
      await work(install);
      assert.ok(existsSync(api.path("lease")));
      await refused(operator()("scale"), "cluster-locked");
      await releaseLock(install);
      await refused(operator()("scale"), "state-outdated");
    });
  });

  describe("of a deployment that only adds workers", () => {
    it("excludes the cluster's own deployment both ways, and outdates neither", async () => {
      const [owner, workers] = [operator(), operator({ existing: true })];
      const upgrade = owner("upgrade");
      await work(upgrade);
      await refused(workers("scale"), "cluster-locked");
      await releaseLock(upgrade);
      const scale = workers("scale");
      await work(scale);
      await refused(owner("upgrade"), "cluster-locked");
      await releaseLock(scale);
      await complete(owner("upgrade"));
    });

    it("is kept on its machines when it has no kubeconfig", async () => {
      secrets = () => undefined;
      rmSync(machines[0]!.path("bin/kubectl"));
      const scale = operator({ existing: true })("scale");
      await work(scale);
      await refused(operator({ existing: true })("scale"), "cluster-locked");
      await releaseLock(scale);
      await complete(operator({ existing: true })("scale"));
    });
  });
});
