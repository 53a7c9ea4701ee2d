import assert from "node:assert/strict";
import { describe, it } from "mocha";
import semver from "semver";
import lock from "../../package-lock.json" with { type: "json" };
import manifest from "../../package.json" with { type: "json" };

const packages = Object.entries<{ engines?: { node?: string }; hasInstallScript?: boolean; version: string }>(
  lock.packages,
);

describe("the locked dependencies", () => {
  // light-my-request is held at 6.6 for this: fastify would take a later one, whose cookie needs Node.js 22.
  it("all support the oldest Node.js that kubewright does", () => {
    const oldest = semver.minVersion(manifest.engines.node)!;
    const tooNew = packages.filter(([, { engines }]) => !semver.satisfies(oldest, engines?.node ?? "*"));
    assert.deepEqual(
      tooNew.map(([path]) => path),
      [],
    );
  });

  it("run no install script but esbuild's, which compiles nothing", () => {
    const policy: Record<string, boolean> = manifest.allowScripts;
    const names = packages
      .filter(([, each]) => each.hasInstallScript)
      .map(([path]) => path.replace(/.*node_modules\//, ""));
    assert.deepEqual(
      names.filter((name) => policy[name] !== false),
      ["esbuild"],
    );
  });
});
