import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import nock from "nock";
import { buildBundle } from "../../plugin/bundle/build.js";
import { readDownload } from "../../plugin/bundle/pinned.js";
import { openBundle } from "../../plugin/bundle/read.js";
import { parseRecipe } from "../../plugin/bundle/recipe.js";
import { parseReference } from "../../plugin/bundle/reference.js";
import { weave } from "../../plugin/networks/weave.js";

const sha256 = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");
const OPTIONS = {
  kubernetesVersion: "v1.34.3",
  arch: "aarch64",
  image: [],
  containerdVersion: "2.3.5",
  runcVersion: "1.4.3",
  cniVersion: "1.9.1",
};
const KUBERNETES = "dl.k8s.io/release/v1.34.3/bin/linux/arm64";
const CONTAINERD =
  "github.com/containerd/containerd/releases/download/v2.3.5/containerd-static-2.3.5-linux-arm64.tar.gz";
const PLUGINS = "github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-arm64-v1.9.1.tgz";
const RUNC = "github.com/opencontainers/runc/releases/download/v1.4.3";

function publishedFiles(): Record<string, string> {
  const programs = ["kubeadm", "kubelet", "kubectl"].flatMap((name) => [
    [`${KUBERNETES}/${name}`, `the ${name} program`],
    [`${KUBERNETES}/${name}.sha256`, sha256(`the ${name} program`)],
  ]);
  return {
    ...Object.fromEntries(programs),
    [CONTAINERD]: "static",
    [`${CONTAINERD}.sha256sum`]: `${sha256("static")}  containerd-static-2.3.5-linux-arm64.tar.gz\n`,
    [PLUGINS]: "plugins",
    [`${PLUGINS}.sha256`]: `${sha256("plugins")}  cni-plugins-linux-arm64-v1.9.1.tgz\n`,
    [`${RUNC}/runc.arm64`]: "runc",
    [`${RUNC}/runc.sha256sum`]: `-----BEGIN PGP SIGNED MESSAGE-----\n\n${sha256("x")}  runc.amd64\n${sha256("runc")}  runc.arm64\n`,
    "raw.githubusercontent.com/kubernetes/kubernetes/v1.34.3/cmd/kubeadm/app/constants/constants.go": `
      DefaultEtcdVersion = "3.6.4-0"
      CoreDNSVersion = "v1.12.1"
      PauseVersion = "3.10.1"
      SupportedEtcdVersion = map[uint8]string{
        33: "3.5.24-0",
        34: "3.6.5-0",
      }`,
  };
}

/** One image, for two architectures, that the registries serve under every name. */
function publishedImage() {
  const blobs: Record<string, string> = {};
  const put = (value: unknown) => {
    const content = typeof value === "string" ? value : JSON.stringify(value);
    blobs[`sha256:${sha256(content)}`] = content;
    return { digest: `sha256:${sha256(content)}`, size: content.length };
  };
  const manifests = ["amd64", "arm64"].map((architecture) => {
    const platform = { os: "linux", architecture };
    const layer = put(`layer for ${architecture}`);
    return { ...put({ config: put(platform), layers: [layer, layer] }), platform };
  });
  return { blobs, manifests, tagged: JSON.stringify({ manifests }) };
}

describe("a bundle", () => {
  let folder: string, file: string;
  let files: Record<string, string>;
  let image: ReturnType<typeof publishedImage>;
  let outages: number;
  let environment: NodeJS.ProcessEnv;
  const quiet = { update() {}, finish() {} };
  const build = (options: { image?: string[]; [key: string]: unknown } = {}) =>
    buildBundle(
      parseRecipe({ ...OPTIONS, ...options, image: [...weave.images!(), ...(options.image ?? [])] }),
      file,
      quiet,
      new AbortController().signal,
    );

  function serveFiles(origin: string, prefix: string): void {
    nock(origin)
      .persist()
      .get(/./)
      .reply((path) => {
        const content = files[`${prefix}${path}`.replace(/^\/files\//, "")];
        if (path.endsWith("/kubelet") && outages-- > 0) return [503, ""];
        return content === undefined ? [404, ""] : [200, content];
      });
  }

  function serveRegistry(origin: string, token?: string): void {
    nock(origin)
      .persist()
      .get(/^\/v2\//)
      .reply(function (path) {
        if (token && this.req.headers.authorization !== `Bearer ${token}`) {
          return [401, "", { "www-authenticate": 'Bearer realm="https://auth.test/token",service="hub"' }];
        }
        const target = path.split("?")[0]!.split("/").at(-1)!;
        return [200, image.blobs[target] ?? image.tagged];
      });
  }

  beforeEach(() => {
    folder = mkdtempSync(join(tmpdir(), "kw-bundle-"));
    file = join(folder, "bundle.tar");
    environment = { ...process.env };
    Object.assign(process.env, { DOCKER_CONFIG: folder, no_proxy: "*", npm_config_no_proxy: "*" });
    [files, image, outages] = [publishedFiles(), publishedImage(), 0];
    if (!nock.isActive()) nock.activate();
    nock.disableNetConnect();
    for (const host of ["dl.k8s.io", "github.com", "raw.githubusercontent.com"]) serveFiles(`https://${host}`, host);
    serveRegistry("https://registry.k8s.io");
    serveRegistry("https://registry-1.docker.io", "anonymous");
    serveRegistry("https://private.test", "member");
    nock("https://auth.test")
      .persist()
      .get("/token")
      .query(({ service, scope }) => service === "hub" && /^repository:.+:pull$/.test(String(scope)))
      .reply(function () {
        return [200, { token: this.req.headers.authorization === "Basic YWRhOnB3" ? "member" : "anonymous" }];
      });
  });

  afterEach(() => {
    nock.cleanAll();
    nock.enableNetConnect();
    for (const name of Object.keys(process.env)) if (!(name in environment)) delete process.env[name];
    Object.assign(process.env, environment);
    rmSync(folder, { recursive: true });
  });

  it("holds the programs and every image that kubeadm and Weave ask for", async () => {
    const built = await build({ image: ["nginx", "docker.io/library/nginx:latest"] });
    const bundle = await openBundle(file);
    assert.deepEqual([bundle.version, bundle.arch, bundle.containerdVersion], ["1.34.3", "arm64", "2.3.5"]);
    assert.equal(await text(bundle.stream("kubelet")), "the kubelet program");
    assert.deepEqual(bundle.members.flatMap(({ image }) => image ?? []).slice(3), [
      "registry.k8s.io/kube-proxy:v1.34.3",
      "registry.k8s.io/etcd:3.6.5-0",
      "registry.k8s.io/coredns/coredns:v1.12.1",
      "registry.k8s.io/pause:3.10.1",
      "docker.io/rajchaudhuri/weave-kube:2.9.0",
      "docker.io/rajchaudhuri/weave-npc:2.9.0",
      "docker.io/library/nginx:latest",
    ]);
    const listed = execFileSync("tar", ["-tf", file], { encoding: "utf8" }).trim().split("\n");
    assert.deepEqual(listed, ["manifest.json", ...bundle.members.map(({ name }) => name)]);
    assert.deepEqual([readdirSync(folder), built.sha256], [["bundle.tar"], sha256(readFileSync(file))]);
  });

  it("holds pinned downloads and charts, which a cluster then reads without a network", async () => {
    const pinned = { url: "https://github.com/net/net.yaml", sha256: sha256("the manifest") };
    const extras = { downloads: [pinned, pinned], charts: [{ key: "abc", archive: Buffer.from("the chart") }] };
    const { signal } = new AbortController();
    const make = () => buildBundle({ ...parseRecipe(OPTIONS), ...extras }, file, quiet, signal);
    files["github.com/net/net.yaml"] = "another manifest";
    await assert.rejects(make(), { code: "bundle-checksum-mismatch" });
    files["github.com/net/net.yaml"] = "the manifest";
    await make();
    nock.cleanAll();
    process.env.KUBEWRIGHT_HOME = join(folder, "home");
    const reader = { ctx: { signal }, settings: { install_from: "bundle" as const, bundle_file: file } };
    assert.equal(String(await readDownload(reader, pinned)), "the manifest");
    await assert.rejects(readDownload(reader, { ...pinned, sha256: sha256("newer") }), { code: "bundle-unfit" });
    const bundle = await openBundle(file);
    assert.equal(await text(bundle.stream(bundle.members.find(({ chart }) => chart === "abc")!.name)), "the chart");
    rmSync(file);
    assert.equal(String(await readDownload(reader, pinned)), "the manifest");
  });

  it("packs an image as an OCI archive of the chosen architecture", async () => {
    await build();
    const bundle = await openBundle(file);
    const input = await buffer(bundle.stream(bundle.members.at(-1)!.name));
    const extract = (name: string) => execFileSync("tar", ["-xOf", "-", name], { input, encoding: "utf8" });
    const blob = (digest: string) => extract(`blobs/${digest.replace(":", "/")}`);
    const [entry] = JSON.parse(extract("index.json")).manifests;
    assert.equal(entry.annotations["io.containerd.image.name"], "docker.io/rajchaudhuri/weave-npc:2.9.0");
    assert.equal(blob(JSON.parse(blob(entry.digest)).layers[0].digest), "layer for arm64");
  });

  it("is the same from mirrors, and after an outage", async () => {
    const first = await build();
    nock.cleanAll();
    serveFiles("http://mirror.test", "");
    serveRegistry("http://mirror.test:5000");
    outages = 1;
    const second = await build({ mirror: "http://mirror.test/files/", registryMirror: "http://mirror.test:5000" });
    assert.equal(second.sha256, first.sha256);
  });

  it("takes a private image only with a stored login", async () => {
    const options = { image: ["private.test/team/app:1"] };
    await assert.rejects(build(options), { code: "bundle-image-denied" });
    writeFileSync(
      join(folder, "config.json"),
      JSON.stringify({ auths: { "https://private.test": { auth: "YWRhOnB3" } } }),
    );
    await build(options);
  });

  it("is not made from a program or a layer with the wrong checksum, and leaves nothing behind", async () => {
    files[`${KUBERNETES}/kubectl`] = "something else";
    await assert.rejects(build(), { code: "bundle-checksum-mismatch", message: /kubectl/ });
    files = publishedFiles();
    image.blobs[`sha256:${sha256("layer for arm64")}`] = "something else";
    await assert.rejects(build(), { code: "bundle-checksum-mismatch", message: /blobs/ });
    assert.deepEqual(readdirSync(folder), []);
  });

  it("is not made from images of another architecture", async () => {
    image.tagged = JSON.stringify({ manifests: image.manifests.slice(0, 1) });
    await assert.rejects(build(), { code: "bundle-image-platform", message: /only for linux\/amd64/ });
    image.tagged = image.blobs[image.manifests[0]!.digest]!;
    await assert.rejects(build(), { code: "bundle-image-platform", message: /only for linux\/amd64/ });
  });

  it("says which option or release is wrong", async () => {
    assert.throws(
      () => build({ kubernetesVersion: "1.34", image: ["No Name"] }),
      /--kubernetes-version.*\n--image No Name/,
    );
    await assert.rejects(build({ kubernetesVersion: "1.34.99" }), { code: "bundle-source-missing" });
    file = folder;
    await assert.rejects(build(), { code: "bundle-unwritable" });
  });

  it("is refused when it is missing, cut short, altered, or something else", async () => {
    await assert.rejects(openBundle(file), { code: "bundle-missing" });
    await build();
    const whole = readFileSync(file);
    const altered = (from: string, to: string) => Buffer.from(whole.toString("latin1").replace(from, to), "latin1");
    const cuts = [0, 100, 512, 5000, 10_240, whole.length - 1024].map((length) => whole.subarray(0, length));
    for (const content of [...cuts, gzipSync(whole), Buffer.alloc(2048), Buffer.from("<html>".repeat(200))]) {
      writeFileSync(file, content);
      await assert.rejects(openBundle(file), { code: "bundle-damaged" });
    }
    writeFileSync(file, altered('"format": 1', '"format": 2'));
    await assert.rejects(openBundle(file), { code: "bundle-too-new" });
    writeFileSync(file, altered("the kubelet program", "the kubelet pr0gram"));
    await assert.rejects(text((await openBundle(file)).stream("kubelet")), { code: "bundle-damaged" });
  });

  it("names images as the kubelet does", () => {
    const digest = `sha256:${"a".repeat(64)}`;
    const names = ["team/app", "localhost/app:1", "registry:5000/a/b", `quay.io/app:1@${digest}`];
    assert.deepEqual(
      names.map((name) => parseReference(name)?.name),
      ["docker.io/team/app:latest", "localhost/app:1", "registry:5000/a/b:latest", `quay.io/app@${digest}`],
    );
  });
});
