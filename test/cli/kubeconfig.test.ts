import assert from "node:assert/strict";
import { dump, load } from "js-yaml";
import { describe, it } from "mocha";
import { mergeKubeconfig } from "../../cli/kubeconfig.js";

function kubeconfig(name: string, authority: string, token: string): string {
  return dump({
    clusters: [{ name, cluster: { "certificate-authority-data": authority } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace: "mine" } }],
    "current-context": name,
  });
}

function merged(existing: string): Record<string, unknown> {
  return load(mergeKubeconfig(existing, kubeconfig("kubernetes", "ours", "new"), "prod", "config").text) as never;
}

describe("merging a kubeconfig", () => {
  it("keeps another cluster of the same name, and the current context", () => {
    const { users, "current-context": current } = merged(kubeconfig("prod", "theirs", "old"));
    assert.deepEqual(users, [
      { name: "prod", user: { token: "old" } },
      { name: "prod-2", user: { token: "new" } },
    ]);
    assert.equal(current, "prod");
  });

  it("refreshes its own entries, and keeps their namespace", () => {
    const { users, contexts } = merged(kubeconfig("prod", "ours", "old"));
    assert.deepEqual(users, [{ name: "prod", user: { token: "new" } }]);
    assert.deepEqual(contexts, [{ name: "prod", context: { cluster: "prod", user: "prod", namespace: "mine" } }]);
  });

  it("becomes the current context of an empty file, and refuses a broken one", () => {
    assert.equal(merged("")["current-context"], "prod");
    assert.throws(() => merged("clusters: 3"), { code: "kubeconfig-invalid" });
  });
});
