import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { join } from "node:path";
import { folderOf } from "../../lab/system/layout.js";
import { attempt } from "../../lab/system/programs.js";
import { addressOf, BUSYBOX_IMAGE, eventually, FILES_URL, lab, labStatus, on, REGISTRY_URL } from "./harness/index.js";
import { REPOSITORY_URL, spawnCli, tryOn, useHosts } from "./harness/index.js";

const BOOT_ID = "cat /proc/sys/kernel/random/boot_id";
const IDENTITY = "cat /etc/machine-id /etc/ssh/ssh_host_ed25519_key.pub";

async function reaches(from: number, to: number): Promise<boolean> {
  return (await tryOn(from, `timeout 3 bash -c ': </dev/tcp/${addressOf(to)}/22'`)).status === 0;
}

async function stateOf(host: number): Promise<string | undefined> {
  const status = await labStatus();
  return status.up ? status.hosts.find(({ number }) => number === host)?.state : undefined;
}

describe("the lab", () => {
  useHosts([1, 2]);

  it("gives a sudo user a host without Kubernetes, over SSH", async () => {
    assert.equal(await lab("ssh", 1, "--", "echo $(id -un) $(sudo id -un) $(uname -n)"), "ops root node1");
    assert.equal(await on(1, "ls -d /usr/bin/kube* /opt/cni/bin || true"), "");
    assert.equal(await on(1, "systemctl --failed --no-legend"), "");
  });

  it("passes on the exit status of a command", async () => {
    assert.equal((await spawnCli(["lab", "exec", "--", "sh", "-c", "exit 7"]).done).status, 7);
  });

  it("keeps the machine's kernel settings out of a host's reach", async () => {
    assert.match(await on(1, "findmnt -no OPTIONS --target /proc/sys/vm/swappiness"), /^ro,/);
  });

  it("serves signed packages", async () => {
    const repository = `${REPOSITORY_URL}/core:/stable:/v1.33/deb/`;
    await on(
      1,
      `curl -fsS ${repository}Release.key >/etc/apt/keyrings/k.asc
      echo 'deb [signed-by=/etc/apt/keyrings/k.asc] ${repository} /' >/etc/apt/sources.list.d/k.list
      apt-get update --error-on=any; apt-get install -y kubeadm=1.33.4-1.1; apt-get download 'containerd=1.7*' runc`,
    );
    assert.equal(await on(1, "kubeadm version -o short"), "v1.33.4");
  });

  it("mirrors release files with their checksums", async () => {
    const status = await labStatus();
    assert.ok(status.up);
    const release = `${FILES_URL}/github.com/opencontainers/runc/releases/download/v${status.versions.runc}`;
    const script = `cd /tmp; curl -fsS -O ${release}/runc.amd64 -O ${release}/runc.sha256sum; sha256sum -c runc.sha256sum`;
    assert.equal(await on(1, script), "runc.amd64: OK");
  });

  it("serves its own images and loaded ones", async () => {
    const pull = (path: string): string => `ctr images pull --plain-http ${new URL(REGISTRY_URL).host}/${path}`;
    await on(
      1,
      `${pull("library/busybox:lab")}; ctr images tag $(ctr images ls -q) ${BUSYBOX_IMAGE}-loaded
      ctr images export /root/saved.tar ${BUSYBOX_IMAGE}-loaded`,
    );
    assert.equal(await lab("load", join(folderOf(1), "root/root/saved.tar")), "busybox:lab-loaded");
    await on(2, pull("library/busybox:lab-loaded"));
  });

  it("relays a published port to a host", async () => {
    // Inside the lab, loopback is the lab's own, so the port cannot clash with another program of the machine.
    const client = "exec 3<>/dev/tcp/127.0.0.1/2201; head -c 7 <&3";
    assert.equal(await lab("exec", "--publish", `2201:${addressOf(1)}:22`, "--", "bash", "-c", client), "SSH-2.0");
  });

  it("cuts a host off and mends it", async () => {
    await lab("cut", 2);
    assert.equal(await stateOf(2), "cut");
    assert.equal(await reaches(1, 2), false);
    await lab("mend", 2);
    await eventually(() => reaches(1, 2));
  });

  it("reboots a host that asks, which keeps its disk and loses its routes", async () => {
    const [bootId, identity] = [await on(2, BOOT_ID), await on(2, IDENTITY)];
    await on(2, "ip route add 10.244.9.0/24 dev eth0; echo net.ipv4.ip_forward=1 >/etc/sysctl.d/test.conf");
    await tryOn(2, "systemctl reboot");
    await eventually(async () => (await on(2, `systemctl is-system-running -q; ${BOOT_ID}`)) !== bootId);
    assert.equal(await on(2, IDENTITY), identity);
    assert.equal(await on(2, "ip route show 10.244.9.0/24; cat /proc/sys/net/ipv4/ip_forward"), "1");
  });

  it("stops and starts a host", async () => {
    await lab("stop", 2);
    assert.equal(await stateOf(2), "stopped");
    await lab("start", 2);
    await eventually(() => reaches(1, 2));
  });

  it("replaces a host with a new machine", async () => {
    const before = (await on(2, `touch /root/old; ${IDENTITY}`)).split("\n");
    await lab("replace", 2);
    const now = await on(2, `test ! -e /root/old; ${IDENTITY}`);
    for (const line of before) assert.ok(!now.includes(line), line);
  });

  it("leaves nothing of a removed host", async () => {
    await lab("remove", 2);
    assert.equal(await stateOf(2), undefined);
    assert.equal((await attempt(["grep", "-F", `${folderOf(2)}/`, "/proc/self/mountinfo"])).stdout, "");
    assert.notEqual((await attempt(["ip", "link", "show", "host2"])).status, 0);
  });
});
