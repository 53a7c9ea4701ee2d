import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { mirrorPathOf } from "../../lab/content/registry.js";
import { parseHost } from "../../lab/system/layout.js";
import { parsePublication } from "../../lab/relay.js";

describe("the lab's arguments", () => {
  it("name a host by number, name or address", () => {
    assert.deepEqual(["3", "node3", "10.77.0.13", "200"].map(parseHost), [3, 3, 3, 200]);
  });

  it("name nothing else as a host", () => {
    for (const text of ["", "0", "201", "-1", "1.5", "../1", "10.77.0.1", "10.77.0.240", "10.77.1.13"]) {
      assert.throws(() => parseHost(text), { code: "lab-bad-argument" }, text);
    }
  });

  it("publish a port to the lab's loopback or to a host", () => {
    assert.deepEqual(parsePublication("8080"), { port: 8080, target: { host: "127.0.0.1", port: 8080 } });
    assert.deepEqual(parsePublication("81:10.77.0.12:80"), { port: 81, target: { host: "10.77.0.12", port: 80 } });
    for (const text of ["", "0", "65536", "80:80", "80:10.77.0.12:0"]) {
      assert.throws(() => parsePublication(text), { code: "lab-bad-argument" }, text);
    }
  });

  it("store an image where containerd asks a mirror for it", () => {
    assert.deepEqual(mirrorPathOf("nginx"), { repository: "library/nginx", tag: "latest" });
    assert.deepEqual(mirrorPathOf("docker.io/nginx:1.29"), { repository: "library/nginx", tag: "1.29" });
    assert.deepEqual(mirrorPathOf("registry.k8s.io/pause:3.10"), { repository: "pause", tag: "3.10" });
    assert.deepEqual(mirrorPathOf("localhost:5000/a/b:c"), { repository: "a/b", tag: "c" });
    assert.throws(() => mirrorPathOf("a/../b:c"), { code: "lab-bad-image" });
  });
});
