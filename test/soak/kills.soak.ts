/** `npm run soak`: kills the engine at seeded moments, then measures a failover. SEED and KILLS change the run. */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { after, describe, it } from "mocha";
import * as h from "../lab/harness/index.js";

const MASTERS = [5, 6, 7];
const WORKERS = [8, 9];
const VIP = "10.77.0.240";
const [seed, kills] = [Number(process.env.SEED ?? 1), Number(process.env.KILLS ?? 30)];

describe("a cluster whose engine is killed again and again", () => {
  h.useHosts([...MASTERS, ...WORKERS]);
  const site = new h.Site({ masters: MASTERS, workers: [WORKERS[0]], spareWorkers: [WORKERS[1]] }, { virtual_ip: VIP });
  after(() => site.dispose());
  const moments = fc.sample(fc.noBias(fc.integer({ min: 500, max: 8000 })), { seed, numRuns: kills });

  /** Repeats the command until it ends by itself. It is killed at most `most` times. */
  async function converge(words: string[], most: number) {
    for (let killed = 0; killed < most && moments.length > 0; killed++) {
      const running = site.spawn(words);
      const result = await Promise.race([running.done, sleep(moments[0])]);
      if (result) return assert.equal(result.status, 0, result.output);
      running.child.kill("SIGKILL");
      await running.done;
      const lastLine = running.output().trim().split("\n").at(-1);
      console.log(`kill ${kills - moments.length + 1}, ${moments.shift()} ms into ${words[0]}: ${lastLine}`);
    }
    await site.run(...words);
  }

  it(`converges through ${kills} kills with seed ${seed}, with one CA and no stray member`, async () => {
    await converge(site.installWords(), Math.ceil(kills * 0.6));
    await h.kubectl(MASTERS[0], "create", "configmap", "early");
    for (;;) {
      await converge(["scale", "workers", "2"], 3);
      if (moments.length === 0) break;
      await converge(["scale", "masters", "2", "--yes"], 3);
      await converge(["scale", "masters", "3"], 4);
      if (moments.length > 0) await converge(["scale", "workers", "1", "--yes"], 2);
    }
    const all = [...MASTERS, ...WORKERS];
    await h.eventually(() => site.run("status"));
    assert.deepEqual(await h.etcdMembers(MASTERS[0]), MASTERS.map(h.nameOf));
    assert.deepEqual(await h.readyNodes(MASTERS[0]), all.map(h.nameOf));
    assert.equal((await h.kubectl(MASTERS[0], "get", "nodes", "-o", "name")).split("\n").length, all.length);
    assert.equal(new Set(await Promise.all(all.map((host) => h.on(host, "cat /etc/kubernetes/pki/ca.crt")))).size, 1);
    await h.kubectl(MASTERS[0], "get", "configmap", "early");
  });

  it("brings the API back at the virtual IP when its holder loses power", async () => {
    const addresses = await Promise.all(MASTERS.map((host) => h.on(host, "ip -o address")));
    const holder = MASTERS[addresses.findIndex((text) => text.includes(`${VIP}/`))];
    const probe = `end=$((SECONDS + 40))
      while [ $SECONDS -lt $end ]; do
        if curl -fsk --max-time 1 -o /dev/null https://${VIP}:6443/readyz; then date +%s.%N | tee /run/probed; fi
        sleep 0.1
      done`;
    const probing = h.on(WORKERS[0], probe);
    await h.eventually(() => h.on(WORKERS[0], "test -e /run/probed"));
    await h.lab("stop", holder);
    const stopped = Date.now() / 1000;
    const answers = (await probing).split("\n").map(Number);
    assert.ok(answers.at(-1) > stopped, "the API never came back");
    const away = Math.max(...answers.slice(1).map((time, index) => time - answers[index]));
    console.log(`The API was away for ${away.toFixed(1)} s.`);
  });
});
