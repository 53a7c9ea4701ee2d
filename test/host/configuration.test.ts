import assert from "node:assert/strict";
import { parse } from "smol-toml";
import { containerdConfig, type ContainerdSetup } from "../../plugin/host/runtime/containerd.js";
import { missingImages } from "../../plugin/host/images.js";
import { proxyEnvironment, proxyFiles, proxyVariables } from "../../plugin/host/system/proxy.js";
import { loginsOf, registryFiles } from "../../plugin/host/runtime/registries.js";
import { sh } from "../../plugin/ssh/shell.js";
import { contextWith, Sandbox, settingsSchema, specWith } from "./fixture.js";

function config(setup: Partial<ContainerdSetup>) {
  const defaults = { version: "1.7.24", pauseImage: "k8s/pause:3.10", nvidia: false, registries: [], overrides: "" };
  return JSON.parse(JSON.stringify(parse(containerdConfig({ ...defaults, ...setup }).content)));
}

describe("containerd's configuration", () => {
  const legacy = "io.containerd.grpc.v1.cri";
  const overrides = `[plugins."${legacy}".containerd]\nsnapshotter = "zfs"`;

  it("has systemd cgroups, the pause image and the CNI folder where each version looks for them", () => {
    const one = config({}).plugins[legacy];
    assert.deepEqual(
      [one.containerd.runtimes.runc.options.SystemdCgroup, one.sandbox_image, one.cni],
      [true, "k8s/pause:3.10", { bin_dir: "/opt/cni/bin" }],
    );
    const { "io.containerd.cri.v1.runtime": runtime, "io.containerd.cri.v1.images": images } = config({
      version: "2.1.4",
    }).plugins;
    assert.deepEqual(
      [runtime.containerd, images.pinned_images.sandbox, runtime.cni],
      [one.containerd, "k8s/pause:3.10", { bin_dirs: ["/opt/cni/bin"] }],
    );
    assert.deepEqual(config({ version: "2.0.5" }).plugins["io.containerd.cri.v1.runtime"].cni, one.cni);
  });

  it("takes the user's settings beside ours, and keeps them working on containerd 2", () => {
    const merged = config({ overrides });
    const { snapshotter, runtimes } = merged.plugins[legacy].containerd;
    assert.deepEqual([snapshotter, runtimes.runc.options.SystemdCgroup], ["zfs", true]);
    assert.deepEqual(config({ overrides, version: "2.2.0" }), merged);
  });

  it("has the NVIDIA runtime only with a GPU", () => {
    assert.deepEqual(Object.keys(config({ nvidia: true }).plugins[legacy].containerd.runtimes), ["runc", "nvidia"]);
    assert.deepEqual(Object.keys(config({}).plugins[legacy].containerd.runtimes), ["runc"]);
  });
});

describe("registries", () => {
  const login = { username: "ada", password: "pw" };
  const mirrored = {
    name: "docker.io",
    mirrors: ["https://b.example:5000/v2/hub", "https://a.example"],
    insecure: true,
    login,
  };

  it("try mirrors in order, and keep the mirrors' login and laxness from the registry behind them", () => {
    const hosts = JSON.parse(JSON.stringify(parse(registryFiles(mirrored)[0]!.content)));
    assert.deepEqual(Object.keys(hosts), ["server", "host"]);
    assert.deepEqual(Object.keys(hosts.host), mirrored.mirrors);
    assert.equal(hosts.host[mirrored.mirrors[0]!].override_path, true);
    assert.deepEqual(loginsOf([mirrored]), { "b.example:5000": login, "a.example": login });
    assert.deepEqual(loginsOf([{ ...mirrored, mirrors: [] }]), { "registry-1.docker.io": login });
  });
});

describe("a proxy", () => {
  const box = new Sandbox();
  const proxy = { http: "http://proxy.example:3128", no_proxy: [".corp"], username: "ada", password_secret: "pw" };
  const spec = specWith({ clusterAddresses: ["192.0.2.1", "192.0.2.100"] }, { proxy });
  const ctx = contextWith({ pw: "p@ss 'w$&\n" });
  const seenByKubeadm = (used: typeof spec) =>
    box.run(sh`export HTTPS_PROXY=http://login; ${proxyEnvironment(used)}; env | grep -i _proxy= | sort`);

  it("of the login environment never reaches kubeadm", () => assert.equal(seenByKubeadm(specWith()), ""));

  it("reaches kubeadm with all of the cluster excepted, and without its password", async () => {
    const environment = seenByKubeadm(spec);
    assert.match(environment, /^HTTPS_PROXY=http:\/\/proxy\.example:3128$/m);
    const excepted = /^NO_PROXY=(.*)/m.exec(environment)![1]!.split(",");
    for (const entry of [
      "localhost",
      ".svc",
      ".cluster.local",
      spec.podCidr,
      spec.serviceCidr,
      "192.0.2.1",
      "192.0.2.100",
      ".corp",
    ]) {
      assert.ok(excepted.includes(entry), entry);
    }
  });

  it("has its password in one file, which only root reads", async () => {
    const variables = await proxyVariables(ctx, spec);
    assert.equal(decodeURIComponent(new URL(variables.https_proxy!).password), "p@ss 'w$&");
    const holders = proxyFiles(variables).filter(({ content }) => content.includes("ada:"));
    assert.deepEqual(
      holders.map(({ mode }) => mode),
      ["0600"],
    );
  });
});

describe("images to fetch", () => {
  const names = ["kube-apiserver:v1", "kube-scheduler:v1", "kube-proxy:v1", "coredns/coredns:v1", "pause:3", "etcd:3"];
  const survey = { kubeadmImages: names.map((name) => `r.io/${name}`), images: ["r.io/pause:3"] };

  it("are those that the role runs and the machine lacks, by their full names", () => {
    const worker = specWith({ role: "worker", extraImages: ["traefik", "a/b:1"] });
    assert.deepEqual(missingImages(worker, survey), [
      "r.io/kube-proxy:v1",
      "r.io/coredns/coredns:v1",
      "docker.io/library/traefik:latest",
      "docker.io/a/b:1",
    ]);
    const master = specWith({ externalEtcd: true, kubeProxy: false });
    assert.deepEqual(missingImages(master, survey), [
      "r.io/kube-apiserver:v1",
      "r.io/kube-scheduler:v1",
      "r.io/coredns/coredns:v1",
    ]);
  });
});

describe("host settings", () => {
  const refused = {
    "a password in a URL": { proxy: { http: "http://ada:pw@proxy.example" } },
    "a user without a password": { registries: { "r.io": { username: "ada" } } },
    "a registry name that is a path": { registries: { "../x": {} } },
    "broken TOML": { containerd_config: "[plugins" },
    "a waiver of ownership": { ignore_checks: ["ownership"] },
    "an empty fingerprint": { package_repository: { key_fingerprint: "" } },
  };
  for (const [what, settings] of Object.entries(refused)) {
    it(`refuse ${what}`, () => assert.equal(settingsSchema.safeParse(settings).success, false));
  }
});
