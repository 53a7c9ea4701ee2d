import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { after, describe, it } from "mocha";
import { trustedInputs } from "../../cli/saved-inputs.js";
import { readInputs } from "../../orchestrator/inputs/read.js";
import { readAddon } from "../../plugin/addons/addon-node.js";
import { contentsFor } from "../../plugin/addons/bundled.js";
import type { Context } from "../../plugin/context.js";
import { isKubewrightError } from "../../plugin/errors.js";
import type { Values } from "../../plugin/helm/release.js";
import { changedPaths, hideSecrets, mergeValues, parseValues, valuesWith } from "../../plugin/helm/values.js";
import { IMAGES } from "../../plugin/versions.js";
import { contextWith } from "../host/fixture.js";
import { settingsWith } from "../plugin/settings.js";

const folder = mkdtempSync(join(tmpdir(), "kw-helm-"));
const write = (name: string, text: string): string => (writeFileSync(join(folder, name), text), join(folder, name));
const context = (secrets = {}): Context => ({ ...contextWith(secrets), logger: { ...console, info() {} } });
const read = (properties: object, secrets = {}) =>
  readAddon(context(secrets), {
    id: "addon_my_shop",
    typeHierarchy: [],
    properties: { name: "my_shop", builtin: "", ...properties },
  });

after(() => rmSync(folder, { recursive: true }));

describe("an add-on's chart", () => {
  const published = { chart: "shop", repo: "https://charts.test", version: "1.0.0" };
  const REFUSED: [object, RegExp][] = [
    [{ chart: "charts/shop" }, /addons\.my_shop\.chart: must be a path such as \.\/charts\/shop/],
    [{ ...published, chart: "./shop" }, /chart: must be a chart's name/],
    [{ ...published, chart: "--help" }, /chart: must be a chart's name/],
    [{ ...published, version: "" }, /version: is needed/],
    [{ ...published, version: 1.2 }, /version: must be one exact version/],
    [{ ...published, version: "^1.0.0" }, /version: must be one exact version/],
    [{ ...published, repo: "https://ada:pw@charts.test" }, /repo: must not hold a login/],
    [{ ...published, username: "ada" }, /password_secret: is needed/],
    [{ ...published, password_secret: "pw" }, /username: is needed/],
    [{ ...published, plain_http: true }, /plain_http: is only for/],
    [{ chart: "oci://registry.test:5000/shop" }, /version: is needed/],
    [{ chart: "oci://registry.test/shop:1.0.0", version: "1.0.0" }, /version: is in the chart's reference/],
    [{ chart: "./shop", version: "1.0.0" }, /version: is only for/],
    [{ chart: "./shop", values: "a=b" }, /values: must be a mapping/],
    [{ chart: "./shop", values_from: [{ file: "a", secret: "b" }] }, /exactly one of file and secret/],
    [{ chart: "./shop", values_from: [{ secret: "b", path: "env[0].value" }] }, /path: must be keys with dots/],
    [{ values: { replicas: 2 } }, /chart: is needed/],
  ];
  for (const [properties, message] of REFUSED)
    it(`refuses ${JSON.stringify(properties)}`, () =>
      assert.rejects(read(properties), { code: "bad-setting", message }));

  it("becomes a release with the add-on's name, and may be in a registry that repo names", async () => {
    const { release } = await read({ ...published, repo: "oci://registry.test/charts/" });
    assert.deepEqual([release?.name, release?.namespace], ["my-shop", "default"]);
    assert.equal(Reflect.get(release!.chart, "reference"), "oci://registry.test/charts/shop");
  });

  it("lays files, secrets and values over each other in that order", async () => {
    const values_from = [
      { file: write("values.yaml", "db: {host: a, port: 0400, tls: yes}\n---\nzone: x") },
      { secret: "all" },
      { secret: "one", path: "db.login\\.txt" },
    ];
    const secrets = { all: "db: {host: hidden-host}", one: "0123" };
    const { release } = await read({ chart: "./shop", values_from, values: { zone: null } }, secrets);
    assert.deepEqual(release?.values, {
      db: { host: "hidden-host", port: 256, tls: true, "login.txt": "0123" },
      zone: null,
    });
    assert.deepEqual(release.secrets, ["hidden-host", "0123"]);
  });

  it("does not quote a secret that is no mapping of values", async () => {
    for (const text of ["", "hunter2", "a: *hunter2", "a: b: hunter2"]) {
      const refused = read({ chart: "./shop", values_from: [{ secret: "db" }] }, { db: text });
      await assert.rejects(refused, ({ message }: Error) => /the secret db/.test(message) && !/hunter2/.test(message));
    }
  });

  it("is found beside the inputs file, while its values stay as they were typed", () => {
    const values = { log_file: "a/b", chart: "./c", prompt: "> " };
    const addons = [{ chart: "./shop", values, values_from: [{ file: "v.yaml" }] }, published];
    const given = readInputs([write("inputs.yaml", JSON.stringify({ addons }))], { addons: { type: "list" } });
    const settled = { chart: join(folder, "shop"), values, values_from: [{ file: join(folder, "v.yaml") }] };
    assert.deepEqual(given.values.addons, [settled, published]);
  });

  it("is not taken from the inputs that are saved in the cluster", () => {
    const saved = JSON.stringify({ addons: [{ name: "shop", chart: "/home/ada/private" }] });
    assert.equal(trustedInputs(saved, [], "cluster.yaml").addons, undefined);
  });
});

describe("the output of helm template, as a manifest", () => {
  const hook = (events: string): string =>
    `{apiVersion: batch/v1, kind: Job, metadata: {name: "${events}", annotations: {helm.sh/hook: "${events}"}}}`;

  it("keeps only the hooks that an install runs", async () => {
    const events = ["pre-delete", "test", "test-success", "post-upgrade", "pre-install", "pre-upgrade, post-install"];
    const { objects } = await read({ manifests: [{ file: write("hooks.yaml", events.map(hook).join("\n---\n")) }] });
    assert.deepEqual(
      objects.map(({ metadata }) => metadata.name),
      ["pre-install", "pre-upgrade, post-install"],
    );
  });

  it("is refused if nothing else is left, since an empty manifest would prune everything", () =>
    assert.rejects(read({ manifests: [{ file: write("test.yaml", hook("test")) }] }), /only Helm hooks/));
});

describe("values", () => {
  const mapping = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 })).map((each) => JSON.stringify(each));

  it("are read from JSON unchanged, and differ from nothing that they are laid over twice", () => {
    const property = fc.property(mapping, mapping, (one, other) => {
      const [base, over] = [JSON.parse(one) as Values, JSON.parse(other) as Values];
      assert.deepEqual(changedPaths(base, parseValues(one, "a")), []);
      const merged = mergeValues(base, over);
      assert.deepEqual(changedPaths(merged, mergeValues(merged, over)), []);
    });
    fc.assert(property, { seed: 5, numRuns: 200 });
  });

  it("are read or refused clearly, whatever the text", () => {
    const pieces = fc.constantFrom("a", ": ", "\n", "- ", "&x ", "*x", "{", "}", "---", "  ", "!", "__proto__");
    const property = fc.property(fc.array(pieces, { maxLength: 12 }), (parts) => {
      try {
        JSON.stringify(parseValues(parts.join(""), "a"));
      } catch (error) {
        assert.ok(isKubewrightError(error), String(error));
      }
    });
    fc.assert(property, { seed: 5, numRuns: 500 });
  });

  it("take __proto__ for a key like any other", () => {
    assert.equal(JSON.stringify(mergeValues({}, valuesWith("__proto__.a", "b"))), '{"__proto__":{"a":"b"}}');
  });

  it("from secrets are hidden in a message, also quoted or in base64, as is any value's base64", () => {
    const release = { values: { token: "inline-token" }, secrets: ['say "hi"'] };
    const message = `say "hi", ${JSON.stringify('say "hi"')}, ${btoa('say "hi"')}, ${btoa("inline-token")}`;
    assert.equal(hideSecrets(message, release), '[secret], "[secret]", [secret], [secret]');
  });
});

describe("the contents of a bundle", () => {
  const node = (type: string, properties: Values) => ({
    id: type,
    typeHierarchy: [`cloudify.nodes.kubeadm.${type}`],
    properties,
  });
  const contents = (network: string, nodes: ReturnType<typeof node>[] = []) =>
    contentsFor(context(), {
      ...{ kubernetesVersion: "1.34.3", network, addons: [], helmPlatforms: ["linux-arm64"], nodes },
      settings: settingsWith({ network }),
    });

  it("have the images of what the inputs turn on, and no Helm without a chart", async () => {
    const spec = { jobTemplate: { spec: { initContainers: [{ image: "a" }], containers: [{ image: "b" }] } } };
    const object = { apiVersion: "batch/v1", kind: "CronJob", metadata: { name: "job" }, spec };
    const { images, downloads } = await contents("routed", [
      node("Addon", { builtin: "", manifests: [{ object }] }),
      node("Addon", { builtin: "headlamp", enabled: false }),
      node("Ingress", { pool: "workers" }),
    ]);
    assert.deepEqual([images, downloads], [[IMAGES.haproxy, IMAGES.traefik, "a", "b"], []]);
  });

  it("have Helm for a network that is a chart", async () => {
    const urls = (await contents("cilium")).downloads.map(({ url }) => url);
    assert.match(urls.join(" "), /^\S+\/cilium-\S+\.tgz https:\/\/get\.helm\.sh\/helm-\S+-linux-arm64\.tar\.gz$/);
  });
});
