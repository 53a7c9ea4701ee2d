import assert from "node:assert/strict";
import { chmodSync, existsSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { checkCniConfig } from "../../plugin/host/checks/network.js";
import { printCniConfigs, removeCniConfig } from "../../plugin/host/system/cni.js";
import { changedPaths, diffFiles, syncFiles } from "../../plugin/host/system/files.js";
import { closePorts, openPorts } from "../../plugin/host/system/firewall.js";
import { commentOutSwap, disableSwap, printKernelDrift, restoreSwap } from "../../plugin/host/system/kernel.js";
import { claimMachine, markerFile } from "../../plugin/host/system/marker.js";
import { releaseHost } from "../../plugin/host/release.js";
import { configureSelinux, printSelinuxDrift, restoreSelinux } from "../../plugin/host/system/selinux.js";
import { kubeletDropIn } from "../../plugin/host/runtime/units.js";
import { lines, raw, type Script } from "../../plugin/ssh/shell.js";
import { factsOf, Sandbox, specWith } from "./fixture.js";

describe("managed files", () => {
  const box = new Sandbox();
  const awkward = { path: "/etc/a b/it's.conf", content: "$1 `id` '\"\\n %s\n\n", mode: "0600", restart: "one" };
  const plain = { path: "/etc/plain.conf", content: "", restart: "two" };

  it("arrive byte for byte with their mode, and leave no draft", () => {
    assert.deepEqual(changedPaths(box.run(syncFiles([awkward, plain]))), [awkward.path, plain.path]);
    assert.equal(box.read(awkward.path), awkward.content);
    assert.equal(statSync(box.path(awkward.path)).mode & 0o777, 0o600);
    assert.deepEqual(readdirSync(box.path("etc/a b")), ["it's.conf"]);
  });

  it("restart only the unit whose file changed", () => {
    box.run(syncFiles([awkward, plain]));
    box.calls();
    assert.equal(box.run(syncFiles([awkward, plain])), "");
    assert.deepEqual(box.calls(), []);
    box.write(plain.path, "edited by hand");
    box.run(syncFiles([awkward, plain]));
    assert.deepEqual(box.calls(/ restart/), ["systemctl restart two"]);
  });

  it("keep a restart that failed for the next run, and show it as drift", () => {
    box.program("systemctl", '[ "$1" != restart ]');
    assert.notEqual(box.attempt(syncFiles([plain])).code, 0);
    assert.deepEqual(changedPaths(box.run(diffFiles([plain]))), [plain.path]);
    box.program("systemctl", "");
    box.calls();
    box.run(syncFiles([plain]));
    assert.deepEqual(box.calls(/ restart/), ["systemctl restart two"]);
    assert.equal(box.run(diffFiles([plain])), "");
  });

  it("are compared, mode included, without being written", () => {
    box.run(syncFiles([awkward]));
    chmodSync(box.path(awkward.path), 0o644);
    assert.deepEqual(changedPaths(box.run(diffFiles([awkward, plain]))), [awkward.path, plain.path]);
    assert.equal(existsSync(box.path(plain.path)), false);
  });
});

describe("a machine's marker", () => {
  const box = new Sandbox();
  const ours = specWith();
  const theirs = specWith({ clusterId: "c-our" });
  const { path, content } = markerFile(ours);
  beforeEach(() => box.program("flock", ""));

  it("lets its own cluster claim it again, and no other", () => {
    box.run(claimMachine(ours));
    assert.equal(box.run(claimMachine(ours)), "");
    assert.match(box.run(claimMachine(theirs)), /^refused yes\nmarker .*c-ours/);
    assert.equal(box.read(path), content);
  });

  it("is released without the extra files that we created, but keeps those that it had", async () => {
    box.run(claimMachine(ours));
    box.write("etc/shop/own", "the user's");
    box.run(syncFiles(["/etc/shop/own", "/etc/shop/key"].map((path) => ({ path, content: "ours", extra: true }))));
    await releaseHost(box.host, ours);
    assert.deepEqual(readdirSync(box.path("etc/shop")), ["own"]);
  });

  it("is released by its own cluster only, with the files that we wrote", async () => {
    box.run(claimMachine(ours));
    box.write("etc/sysctl.d/ours.conf", "");
    box.write("var/lib/kubewright/host-files", `${box.path("etc/sysctl.d/ours.conf")}\n`);
    box.write("var/lib/kubewright/containerd-config.original", "the user's");
    box.write("etc/containerd/config.toml", "ours");
    await releaseHost(box.host, theirs);
    assert.equal(box.read(path), content);
    await releaseHost(box.host, ours);
    assert.equal(existsSync(box.path(path)), false);
    assert.deepEqual(readdirSync(box.path("etc/sysctl.d")), []);
    assert.equal(box.read("etc/containerd/config.toml"), "the user's");
  });
});

describe("swap", () => {
  const box = new Sandbox();

  it("is taken out of fstab once, and put back on release", () => {
    const others = "UUID=1 /swap ext4 defaults 0 1\n#/old none swap sw 0 0\n";
    const fstab = `${others}/swap.img\tnone\tswap\tsw\t0\t0\n`;
    box.write("etc/fstab", fstab);
    box.run(commentOutSwap("/etc/fstab"));
    box.run(commentOutSwap("/etc/fstab"));
    assert.equal(box.read("etc/fstab"), `${others}#kubewright# /swap.img\tnone\tswap\tsw\t0\t0\n`);
    box.run(restoreSwap);
    assert.equal(box.read("etc/fstab"), fstab);
  });

  it("that is in no fstab, as zram, stays off through a masked swap.target until release", () => {
    box.write("etc/swaps", "Filename Type Size\n/dev/zram0 partition 1024\n");
    box.write("var/lib/kubewright/.keep", "");
    box.program("swapoff", "");
    box.run(raw(disableSwap("/etc/fstab").text.replaceAll("/proc/swaps", "/etc/swaps")));
    box.run(restoreSwap);
    assert.deepEqual(box.calls(), ["systemctl -q mask swap.target", "swapoff -a", "systemctl -q unmask swap.target"]);
  });
});

describe("a service that turns swap on at boot", () => {
  const box = new Sandbox();
  const withoutSwap = (script: Script) => raw(script.text.replaceAll("/proc/swaps", "/etc/swaps"));

  it("shows as drift, is disabled, and is enabled again on release", () => {
    box.write("var/lib/kubewright/.keep", "");
    box.write("etc/systemd/system/multi-user.target.wants/.keep", "");
    assert.doesNotMatch(box.run(withoutSwap(printKernelDrift(specWith()))), /swap/);
    symlinkSync("/nowhere", box.path("etc/systemd/system/multi-user.target.wants/zramswap.service"));
    assert.match(box.run(withoutSwap(printKernelDrift(specWith()))), /turn swap off/);
    box.run(withoutSwap(disableSwap("/etc/fstab")));
    box.run(restoreSwap);
    box.run(restoreSwap);
    assert.deepEqual(box.calls(), ["systemctl -q disable --now zramswap", "systemctl -q enable zramswap"]);
  });

  it("cannot keep the kubelet from starting, unless swap is meant to stay", () => {
    assert.match(kubeletDropIn(specWith()).content, /^ExecStartPre=.*swapoff -a$/m);
    assert.doesNotMatch(kubeletDropIn(specWith({}, { ignore_checks: ["swap"] })).content, /swapoff/);
  });
});

describe("SELinux", () => {
  const box = new Sandbox();
  const master = specWith({ virtualIp: "192.0.2.100" });
  beforeEach(() => {
    box.write("var/lib/kubewright/.keep", "");
    box.program("getsebool", 'echo "$1 --> $(cat boolean)"');
    box.program("setsebool", "echo $3 >boolean");
  });

  it("lets keepalived's check connect, until the machine is released", () => {
    box.write("boolean", "off");
    assert.match(box.run(printSelinuxDrift(master)), /^drift .*keepalived_connect_any/);
    box.run(configureSelinux(master));
    assert.equal(box.run(printSelinuxDrift(master)), "");
    box.run(restoreSelinux);
    const calls = ["setsebool -P keepalived_connect_any on", "setsebool -P keepalived_connect_any off"];
    assert.deepEqual(box.calls(/^set/), calls);
  });

  it("is left alone if it allowed that already, is disabled, or there is no virtual IP", () => {
    box.write("boolean", "on");
    box.run(lines([configureSelinux(master), restoreSelinux]));
    box.write("boolean", "off");
    box.run(configureSelinux(specWith()));
    box.program("getsebool", "echo SELinux is disabled >&2; exit 1");
    box.run(configureSelinux(master));
    assert.deepEqual(box.calls(/^set/), []);
  });
});

describe("the configuration of a pod network", () => {
  const box = new Sandbox();
  beforeEach(() => {
    box.program("flock", "");
    for (const name of ["10-calico.conflist", "calico-kubeconfig"]) box.write(`etc/cni/net.d/${name}`, "{}");
  });

  it("that the machine has is named in preflight, whatever the network", () => {
    const facts = factsOf(1, ...box.run(printCniConfigs).split("\n"));
    assert.match(checkCniConfig(facts, specWith())[0].message, /: \/etc\/cni\/net\.d\/10-calico\.conflist\.$/);
    assert.equal(checkCniConfig(facts, specWith({ network: "none" })).length, 1);
    assert.deepEqual(checkCniConfig(factsOf(1), specWith()), []);
  });

  it("that was there before the machine was claimed survives a reset", () => {
    box.run(claimMachine(specWith()));
    box.write("etc/cni/net.d/10-weave.conflist", "{}");
    box.run(lines([claimMachine(specWith()), removeCniConfig]));
    assert.deepEqual(readdirSync(box.path("etc/cni/net.d")), ["10-calico.conflist", "calico-kubeconfig"]);
  });

  it("of an adopted node goes with a reset", () => {
    box.write("etc/kubernetes/kubelet.conf", "");
    box.run(lines([claimMachine(specWith()), removeCniConfig]));
    assert.deepEqual(readdirSync(box.path("etc/cni/net.d")), []);
  });
});

describe("ports", () => {
  const box = new Sandbox();
  const ufw = (state: string) =>
    box.program(
      "ufw",
      `case $1 in status) echo Status: ${state} ;; show) echo "ufw allow 80/tcp comment 'web'" ;; esac`,
    );

  it("that the user had opened in ufw stay open when ours close", () => {
    ufw("active");
    box.run(openPorts(["80/tcp", "8000-8010/udp"]));
    box.run(closePorts(["80/tcp", "8000-8010/udp"]));
    assert.deepEqual(box.calls(/allow/), ["ufw allow 8000:8010/udp", "ufw delete allow 8000:8010/udp"]);
  });

  it("are not asked of ufw while iptables lacks its chain", () => {
    ufw("active");
    box.program("iptables", "exit 1");
    box.run(openPorts(["443/tcp"]));
    assert.deepEqual(box.calls(/^ufw/), []);
  });

  it("leave inactive firewalls alone", () => {
    ufw("inactive");
    box.program("firewall-cmd", "exit 252");
    box.run(openPorts(["443/tcp"]));
    box.run(closePorts(["443/tcp"]));
    assert.deepEqual(box.calls(/443/), []);
  });
});
