import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { describe, it } from "mocha";
import { weave } from "../../plugin/networks/weave.js";
import { IMAGES, VERSIONS } from "../../plugin/versions.js";

type Defaults = Record<string, { default?: unknown } | undefined>;
const read = (file: string): string => readFileSync(file, "utf8");
const filesIn = (folder: string, ending: string): string[] =>
  readdirSync(folder, { recursive: true, encoding: "utf8" }).flatMap((name) =>
    name.endsWith(ending) ? join(folder, name) : [],
  );

describe("the pinned versions", () => {
  it("are plugin.yaml's defaults", () => {
    const { node_types } = load(read("plugin.yaml")) as { node_types: Record<string, { properties: Defaults }> };
    assert.equal(
      node_types["cloudify.nodes.kubeadm.Cluster"]?.properties.kubernetes_version?.default,
      VERSIONS.kubernetes,
    );
    assert.equal(node_types["cloudify.nodes.kubeadm.Ingress"]?.properties.image?.default, IMAGES.traefik);
  });

  it("are those of the blueprints and their examples", () => {
    const versions = filesIn("blueprints", ".yaml").map((file) => {
      const { inputs, kubernetes_version } = load(read(file)) as { inputs?: Defaults; kubernetes_version?: string };
      return inputs?.kubernetes_version?.default ?? kubernetes_version;
    });
    assert.deepEqual([...new Set(versions)], [VERSIONS.kubernetes]);
  });

  it("are those of the manual", () => {
    for (const image of Object.values(IMAGES))
      assert.ok((read("docs/addons.md") + read("docs/endpoint.md")).includes(image), image);
    assert.ok(read("docs/networks.md").includes(weave.images!()[0]!));
  });

  it("are the only image tags in the plugin's code, apart from those that a network or an add-on pins itself", () => {
    const shared = filesIn("plugin", ".ts").filter((file) => !/^plugin\/(networks|addons)\//.test(file));
    const pinning = shared.filter((file) => /\.io\/[\w/-]+:v?\d/.test(read(file)));
    assert.deepEqual(pinning, []);
  });
});
