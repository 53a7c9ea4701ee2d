/** How Helm is found and started. A shell script stands in for it here, and test/full/helm.lab.ts runs the real one. */
import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { afterEach, beforeEach, describe, it } from "mocha";
import { readDownload, sha256Of } from "../../plugin/bundle/pinned.js";
import { unpack } from "../../plugin/helm/archive.js";
import { describeArchive } from "../../plugin/helm/chart.js";
import { tunnelKubeconfig } from "../../plugin/helm/client.js";
import { findHelm, helmDownload, installHelm, OWN_PLATFORM } from "../../plugin/helm/program.js";
import { withHelm } from "../../plugin/helm/run.js";
import { renderKubeconfig } from "../../plugin/kubernetes/kubeconfig.js";
import { copyShop, type FileServer, pack, serve, SHOP } from "./fixture.js";

describe("Helm and pinned downloads", () => {
  let folder: string;
  let mirror: FileServer;
  let files: Record<string, Buffer | string>;
  let environment: NodeJS.ProcessEnv;
  let cancel: AbortController;
  const reader = () => ({
    ctx: { signal: cancel.signal },
    settings: { install_from: "packages" as const, bundle_file: "", download_mirror: mirror.url },
  });
  function standIn(subfolder: string, version: string, script = ""): string {
    mkdirSync(join(folder, subfolder), { recursive: true });
    const text = `#!/bin/sh\nPATH=/usr/bin:/bin\n[ "$1" != version ] || exec echo ${version}\n${script}`;
    writeFileSync(join(folder, subfolder, "helm"), text, { mode: 0o755 });
    return join(folder, subfolder);
  }

  beforeEach(async () => {
    folder = mkdtempSync(join(tmpdir(), "kw-helm-"));
    [files, environment, cancel] = [{}, { ...process.env }, new AbortController()];
    mirror = await serve(files);
    Object.assign(process.env, { KUBEWRIGHT_HOME: folder, PATH: join(folder, "bin"), no_proxy: "*" });
  });
  afterEach(() => {
    mirror.close();
    for (const name of Object.keys(process.env)) if (!(name in environment)) delete process.env[name];
    Object.assign(process.env, environment);
    rmSync(folder, { recursive: true });
  });

  it("uses a Helm on PATH, and downloads nothing", async () => {
    standIn("bin", "v3.14+unreleased");
    assert.deepEqual([await findHelm(reader()), mirror.requests], [{ file: "helm", major: 3 }, []]);
  });

  it("asks for the pinned Helm in place of one that is too old, and refuses another file under its name", async () => {
    standIn("bin", "v3.9.0");
    await assert.rejects(findHelm(reader()), { code: "source-missing", message: /get\.helm\.sh[^]*download_mirror/ });
    files[helmDownload(OWN_PLATFORM).url.replace("https:/", "")] = await pack(standIn("linux-amd64", "v4.2.4"));
    await assert.rejects(findHelm(reader()), { code: "bundle-checksum-mismatch" });
    assert.ok(!existsSync(join(folder, "cache")));
  });

  it("unpacks a pinned Helm once", async () => {
    const archive = (files["/get.test/helm.tgz"] = await pack(standIn("linux-amd64", "v4.2.4")));
    const pinned = { url: "https://get.test/helm.tgz", sha256: sha256Of(archive) };
    const [first, second] = [await installHelm(reader(), pinned), await installHelm(reader(), pinned)];
    assert.deepEqual([first.major, second, mirror.requests.length], [4, first, 1]);
  });

  it("fetches a download again if the cache has a damaged copy", async () => {
    files["/maker.test/net.yaml"] = "whole";
    const pinned = { url: "https://maker.test/net.yaml", sha256: sha256Of("whole") };
    await readDownload(reader(), pinned);
    await readDownload(reader(), pinned);
    writeFileSync(join(folder, "cache", `sha256-${pinned.sha256}`), "who");
    assert.deepEqual([String(await readDownload(reader(), pinned)), mirror.requests.length], ["whole", 2]);
  });

  it("gives Helm none of the user's settings and secrets, and its credentials outside the command line", async () => {
    standIn("bin", "v4.0.0", 'env; echo "words: $*"; cat - "$KUBECONFIG"');
    const own = { HELM_DRIVER: "sql", KUBECONFIG: "/mine", DOCKER_CONFIG: "/mine", KUBEWRIGHT_SECRET_a: "mine" };
    Object.assign(process.env, own, { HTTPS_PROXY: "http://127.0.0.1:9" });
    const used = await withHelm(reader(), async (helm) => {
      const { stdout } = await helm.run(["list"], { input: "values, ", files: { KUBECONFIG: "a key" } });
      assert.doesNotMatch(stdout, /=\/?mine$|HELM_DRIVER/m);
      assert.match(stdout, /^HTTPS_PROXY=[^]*^words: list\nvalues, a key$/m);
      if (process.platform === "linux") assert.deepEqual(readdirSync(helm.folder), ["config.json"]);
      return helm.folder;
    });
    assert.ok(!existsSync(used));
  });

  it("stops Helm when the operation is cancelled", async () => {
    standIn("bin", "v4.0.0", "exec sleep 600");
    const running = withHelm(reader(), (helm) => {
      setTimeout(() => cancel.abort(new Error("Cancelled.")), 50);
      return helm.run(["upgrade"]);
    });
    await assert.rejects(running, /Cancelled/);
  });

  it("knows a chart by its files, whenever and under whatever folder it was packed", async () => {
    const copy = copyShop(join(folder, "other"));
    const before = await describeArchive(await pack(SHOP));
    assert.deepEqual(await describeArchive(await pack(copy, new Date(0))), before);
    writeFileSync(join(copy, "templates/more.yaml"), '{{ lookup "v1" "Secret" "a" "b" }}');
    const after = await describeArchive(await pack(copy));
    assert.deepEqual([before.asksCluster, after.asksCluster, after.title], [false, true, "shop 1.0.0"]);
    assert.notEqual(after.digest, before.digest);
  });

  it("refuses an archive that is too large, cut short or noise", async () => {
    const archive = await pack(SHOP);
    await assert.rejects(unpack(archive, 100), /unpacks to more than/);
    const cut = fc.nat(archive.length - 40).map((length) => archive.subarray(0, length));
    const noise = fc.uint8Array({ maxLength: 2000, size: "max" }).map((bytes) => gzipSync(bytes));
    const property = fc.asyncProperty(fc.oneof(cut, noise), (bytes) => assert.rejects(describeArchive(bytes)));
    await fc.assert(property, { seed: 3, numRuns: 60 });
  });
});

describe("the kubeconfig of Helm's tunnel", () => {
  const admin = renderKubeconfig("a", { host: "api.test", port: 443 }, "CA", { token: "t", exec: { command: "x" } });

  it("verifies the API by a name that its certificate has, and runs no program that a machine names", () => {
    assert.match(
      tunnelKubeconfig(admin, 7, true),
      /127\.0\.0\.1:7".*"tls-server-name":"kubernetes".*"user":{"token":"t"}/,
    );
    assert.match(tunnelKubeconfig(admin, 7, false), /"tls-server-name":"api\.test"/);
  });
});
