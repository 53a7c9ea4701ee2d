import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { after, afterEach, before, describe, it } from "mocha";
import { eventually, Site } from "../lab/harness/index.js";
import { Guest } from "./guest.js";
import { guestInputs } from "./inputs.js";

const HOST = 190;
const OUT_OF_TIME = /error \[(not-ready|control-plane-unhealthy|api-unavailable|verify-failed|verify-incomplete)\]/;

describe("a cluster in a guest with its own kernel", function () {
  this.timeout(3_600_000);
  const guest = new Guest(HOST);
  const site = new Site({ masters: [HOST] }, guestInputs());
  const swapDevices = async () =>
    (await guest.run("swapon --show=NAME --noheadings | sort")).split("\n").filter(Boolean);
  const modules = async () => (await guest.run("cut -d ' ' -f 1 /proc/modules")).split("\n");

  /** No input lengthens kubewright's own waits. If one runs out, the command is run again, as its advice says. */
  async function succeed(...words: string[]): Promise<string> {
    for (let tries = 1; ; tries++) {
      const { status, output } = await site.attempt(...words);
      if (status === 0) return output;
      assert.ok(tries < 4 && (words[0] === "verify" || OUT_OF_TIME.test(output)), output);
      console.log(`Running ${words[0]} again, after:\n${output}`);
    }
  }

  async function assertPrepared(): Promise<void> {
    assert.deepEqual(await swapDevices(), []);
    const loaded = await modules();
    for (const name of ["overlay", "br_netfilter"]) assert.ok(loaded.includes(name), `${name} is not loaded`);
    assert.equal(await guest.run("sysctl -n net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables"), "1\n1");
  }

  before("boot the guest", () => guest.start());
  afterEach("show the guest's state", async function () {
    if (this.currentTest?.state === "failed") console.log(await guest.diagnose());
  });
  after("remove the guest", async () => {
    await site.dispose();
    if (!process.env.KEEP_LAB) await guest.remove();
  });

  it("starts on cgroup v2, with swap on a disk and in zram, and without br_netfilter", async () => {
    assert.equal(await guest.run("stat -f -c %T /sys/fs/cgroup"), "cgroup2fs");
    assert.deepEqual(await swapDevices(), ["/dev/vda", "/dev/zram0"]);
    assert.ok(!(await modules()).includes("br_netfilter"));
  });

  it("installs, which loads the modules and turns swap off", async () => {
    await succeed(...site.installWords());
    await assertPrepared();
  });

  it("runs pods in systemd's slices, with their memory limits", async () => {
    const limit = await guest.run('cat "/sys/fs/cgroup$(cut -d : -f 3 /proc/$(pgrep -ox coredns)/cgroup)/memory.max"');
    assert.equal(Number(limit), 170 * 2 ** 20);
    assert.match(await guest.run("cat /proc/$(pgrep -ox coredns)/cgroup"), /^0::\/kubepods\.slice\/.*\.scope$/);
  });

  it("keeps swap off and the modules loaded after a reboot", async () => {
    await guest.reboot();
    await assertPrepared();
  });

  it("works after the reboot", async () => {
    // The API shows pods as Ready until the kubelet reports on them, so only a pod's own answer shows that it is back.
    await eventually(async () => {
      await sleep(10_000);
      return guest.run("busybox nslookup -type=a kubernetes.default.svc.cluster.local 10.152.183.10");
    }, 1800);
    assert.match(await succeed("verify", "-d", site.deployment), /Pods work on every node/);
  });
});
