import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { clusterConfiguration } from "../../plugin/kubeadm/config.js";
import { valueAt } from "../../plugin/settings/kubeadm-documents.js";
import { checkInputs } from "../../plugin/kubeadm/input-faults.js";
import { pathsInUse, suppliedFiles } from "../../plugin/kubeadm/supplied-files.js";
import { readSource } from "../../plugin/settings/sources.js";
import { contextWith } from "../host/fixture.js";
import { Deployment } from "./deployment.js";

const clusterWith = (inputs: object, pools = {}) =>
  new Deployment({ master: 1, worker: 1 }, inputs, pools).node("m1").cluster;
const file = (path: string, content = "", more = {}) => ({ path, content, ...more });

async function pathsOn(role: "master" | "worker", inputs: object, pools = {}): Promise<string[]> {
  return (await suppliedFiles(clusterWith(inputs, pools), role)).map(({ path }) => path);
}

describe("the machines that get an extra file", () => {
  const api_server_args = { "encryption-provider-config": "/etc/key", "authentication-config": "/etc/auth" };

  it("are the masters alone if only the control plane names it, even through another file", async () => {
    const extra_files = [file("/etc/key"), file("/etc/auth", "ca: /etc/ca"), file("/etc/ca"), file("/etc/motd")];
    assert.deepEqual(await pathsOn("worker", { extra_files, api_server_args }), ["/etc/motd"]);
    assert.equal((await pathsOn("master", { extra_files, api_server_args })).length, 4);
  });

  it("are the masters alone for a file in the control plane's volume, and for a key that no flag names yet", async () => {
    const extra_files = [
      file("/srv/api/key"),
      file("/srv/api-docs"),
      file("/etc/next", "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration"),
    ];
    const kubeadm_config = {
      kind: "ClusterConfiguration",
      apiServer: { extraVolumes: [{ name: "a", hostPath: "/srv/api" }] },
    };
    assert.deepEqual(await pathsOn("worker", { extra_files, kubeadm_config }), ["/srv/api-docs"]);
  });

  it("are the masters alone for the user's own CA, which no update takes from the nodes that need it", async () => {
    const paths = ["/etc/kubernetes/pki/ca.crt", "/etc/kubernetes/pki/ca.key"];
    assert.deepEqual(await pathsOn("worker", { extra_files: paths.map((path) => file(path)) }), []);
    const inUse = (role: "master" | "worker") => pathsInUse(clusterWith({}), role, [], paths);
    assert.deepEqual([inUse("master"), inUse("worker")], [paths, [paths[0]]]);
  });

  it("include workers whose kubelet or join needs it too", async () => {
    const extra_files = [file("/etc/key"), file("/etc/patches/kube-apiserver.yaml", "/etc/auth"), file("/etc/auth")];
    const kubeadm_config = { kind: "JoinConfiguration", patches: { directory: "/etc/patches/" } };
    assert.deepEqual(
      await pathsOn("worker", { extra_files, api_server_args, kubeadm_config }, { kubelet_args: "some-file=/etc/key" }),
      ["/etc/key", "/etc/patches/kube-apiserver.yaml"],
    );
  });

  it("are those of its roles, and the control plane mounts only what masters have", async () => {
    const extra_files = [
      file("/etc/a", "", { roles: "worker" }),
      file("/etc/key", "", { roles: ["master", "worker"] }),
    ];
    const inputs = { extra_files, api_server_args };
    assert.deepEqual(
      [await pathsOn("master", inputs), await pathsOn("worker", inputs)],
      [["/etc/key"], ["/etc/a", "/etc/key"]],
    );
    const volumes = valueAt(clusterConfiguration(clusterWith(inputs)), "apiServer.extraVolumes") as {
      hostPath: string;
    }[];
    assert.deepEqual(
      volumes.map(({ hostPath }) => hostPath),
      ["/etc/key"],
    );
  });

  it("keep a dropped file for as long as one of their own services names it", () => {
    const inUse = (role: "master" | "worker") =>
      pathsInUse(clusterWith({ api_server_args }), role, [], ["/etc/key", "/etc/motd"]);
    assert.deepEqual([inUse("master"), inUse("worker")], [["/etc/key"], []]);
  });
});

describe("the list of extra files", () => {
  it("is refused with an unknown role, a path twice for one role, or a path in disguise", () => {
    assert.throws(
      () => clusterWith({ extra_files: [file("/a", "", { roles: ["masters"] })] }),
      /must be master or worker/,
    );
    const check =
      (...extra_files: object[]) =>
      () =>
        checkInputs(clusterWith({ extra_files }));
    assert.throws(check(file("/a"), file("/a", "", { roles: "worker" })), /\/a is listed twice/);
    assert.throws(check(file("/etc/../a")), /must be written as \/a/);
    assert.doesNotThrow(check(file("/a", "", { roles: "master" }), file("/a", "", { roles: "worker" })));
  });

  it("may have 16 MiB in all", async () => {
    const half = "x".repeat(8 * 2 ** 20);
    assert.equal((await pathsOn("master", { extra_files: [file("/a", half), file("/b", half)] })).length, 2);
    await assert.rejects(pathsOn("master", { extra_files: [file("/a", half), file("/b", `${half}x`)] }), {
      code: "source-too-large",
      message: /16 MiB/,
    });
  });
});

describe("a file or secret that a setting names", () => {
  it("is refused past its limit, even if it has no end", async () => {
    const ctx = contextWith({ big: "x".repeat(2 ** 20 + 1) });
    for (const source of [{ file: "/dev/zero" }, { secret: "big" }])
      await assert.rejects(readSource(ctx, "input", source), { code: "source-too-large", message: /limit of 1 MiB/ });
  });
});
