import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { defineFindEtcd, listMembers, localEtcdctl, whyUnasked } from "../../plugin/kubeadm/etcd.js";

const HASH = "fbffa60784e750713478d7a0b398a6f4";
const slice = (uid: string) =>
  `0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod${uid}.slice/cri-containerd-${HASH}${HASH}.scope`;
const PROCESSES = {
  self: ["0::/system.slice/ssh.service", "host"],
  pod: [slice("fbffa607_84e7_5071_3478_d7a0b398a6f4"), "host"],
  user: [`0::/user.slice/kubepods-pod${HASH}.slice`, "own"],
  systemd: [slice(HASH), "host"],
  cgroupfs: [`8:pids:/kubepods/burstable/pod${HASH}/${HASH}${HASH}`, "host"],
} as const;

describe("the process that lends its etcdctl", () => {
  let proc: string;
  before(() => {
    proc = mkdtempSync(join(tmpdir(), "kubewright-proc-"));
    for (const [pid, [cgroup, users]] of Object.entries(PROCESSES)) {
      mkdirSync(join(proc, pid, "ns"), { recursive: true });
      writeFileSync(join(proc, pid, "cgroup"), `${cgroup}\n`);
      symlinkSync(users, join(proc, pid, "ns", "user"));
    }
  });
  after(() => rmSync(proc, { recursive: true }));
  const find = (pids: string) => {
    const input = `pgrep() { echo ${pids}; }\n${defineFindEtcd.text.replaceAll("/proc/", "./")}\nfind_etcd || echo none`;
    return execFileSync("sh", ["-eu"], { input, cwd: proc, encoding: "utf8" }).trim();
  };

  it("is the static pod's, under either cgroup driver", () => {
    assert.equal(find("pod user gone systemd"), "systemd");
    assert.equal(find("cgroupfs"), "cgroupfs");
  });

  it("is never another pod's or a user's", () => assert.equal(find("pod user"), "none"));

  it("may keep it in any folder of its PATH, and is not blamed if it has none", () => {
    const script = `pgrep() { echo systemd; }\n${localEtcdctl.text.replaceAll("/proc/", "./")}\n${listMembers.text}`;
    const ask = () => execFileSync("sh", ["-eu"], { input: script, cwd: proc, encoding: "utf8" });
    writeFileSync(join(proc, "systemd/environ"), "HOME=/\0PATH=/opt/etcd/bin:/sbin\0");
    assert.equal(whyUnasked(ask(), false), "etcd's image has no etcdctl");
    for (const folder of ["usr/bin", "opt/etcd/bin"]) {
      mkdirSync(join(proc, "systemd/root", folder), { recursive: true });
      writeFileSync(join(proc, "systemd/root", folder, "etcdctl"), `#!/bin/sh\necho ${folder}`, { mode: 0o755 });
      assert.equal(ask(), `${folder}\n${folder}\n`);
    }
  });

  it("is asked on the loopback address that it listens on, unless the caller names another", () => {
    const ask = (listensOn: string, words: string) => {
      writeFileSync(join(proc, "systemd/cmdline"), `etcd\0--listen-client-urls=https://${listensOn}:2379\0`);
      const input = `pgrep() { echo systemd; }\n${localEtcdctl.text.replaceAll("/proc/", "./")}\netcdctl ${words}`;
      return execFileSync("sh", ["-eu"], { input, cwd: proc, encoding: "utf8" }).match(/--endpoints \S+/g);
    };
    writeFileSync(join(proc, "systemd/environ"), "PATH=/sbin\0");
    mkdirSync(join(proc, "systemd/root/usr/local/bin"), { recursive: true });
    writeFileSync(join(proc, "systemd/root/usr/local/bin/etcdctl"), '#!/bin/sh\necho "$@"', { mode: 0o755 });
    assert.equal(ask("127.0.0.1", "member list"), null);
    assert.deepEqual(ask("[::1]", "member list"), ["--endpoints https://[::1]:2379"]);
    assert.deepEqual(ask("[::1]", "--endpoints peer move-leader"), ["--endpoints peer"]);
  });
});
