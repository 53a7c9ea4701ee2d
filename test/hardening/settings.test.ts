import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { type ClusterRecord, emptyRecord } from "../../plugin/cluster/record.js";
import { AUDIT_LOG, type Volume } from "../../plugin/hardening/audit.js";
import { CIS_FLAGS } from "../../plugin/hardening/cis.js";
import { wantsEncryption, writeFirstKey } from "../../plugin/hardening/encryption.js";
import { hardeningFaults } from "../../plugin/hardening/faults.js";
import { type Flag, flagsIn, listAt } from "../../plugin/hardening/flags.js";
import { KEY_FILE } from "../../plugin/hardening/keyring.js";
import { hardeningFound, hardeningOfBackup } from "../../plugin/hardening/recorded.js";
import { Answers } from "../../plugin/host/system/answers.js";
import { clusterConfiguration, kubeletConfiguration } from "../../plugin/kubeadm/config.js";
import { suppliedFiles } from "../../plugin/kubeadm/supplied-files.js";
import { Deployment } from "../plugin/deployment.js";
import { settingsWith } from "../plugin/settings.js";

const FLAG = "encryption-provider-config";
const RUNNING = { initialised: true };
const oidc = { issuer_url: "https://id.example.org", client_id: "kubernetes" };

const view = (inputs = {}, record: Partial<ClusterRecord> = {}) => ({
  settings: settingsWith(inputs),
  record: { ...emptyRecord(), ...record },
});
const flags = (...given: Parameters<typeof view>) => flagsIn(clusterConfiguration(view(...given)), "apiServer");
const mounts = (inputs: object) =>
  listAt<Volume>(clusterConfiguration(view(inputs)), "apiServer.extraVolumes").map(({ mountPath }) => mountPath);
const withApiServer = (apiServer: object) => ({ kind: "ClusterConfiguration", apiServer });
const adopted = (name: string, value: string) => ({
  ...RUNNING,
  inherited: [withApiServer({ extraArgs: [{ name, value }] })],
});

describe("the defaults", () => {
  it("give a new cluster encryption and the CIS settings", () => {
    assert.equal(flags()[FLAG], KEY_FILE);
    assert.equal(flagsIn(clusterConfiguration(view()), "scheduler").profiling, "false");
    assert.ok(kubeletConfiguration(view()).tlsCipherSuites);
  });

  it("leave a cluster of an earlier release, and an adopted one, as it is", () => {
    assert.deepEqual(flags({}, RUNNING), {});
    assert.deepEqual(flags({}, adopted("v", "2")), { v: "2" });
    assert.equal(kubeletConfiguration(view({}, RUNNING)).tlsCipherSuites, undefined);
    assert.equal(wantsEncryption(view({}, RUNNING)), false);
  });

  it("give way to the user's own flags, in either input", () => {
    const kubeadm_config = [
      withApiServer({ extraArgs: [{ name: "audit-log-maxage", value: "5" }] }),
      { kind: "KubeletConfiguration", tlsCipherSuites: null },
    ];
    const api_server_args = { profiling: true, [FLAG]: "/etc/mine", "oidc-username-claim": "email" };
    const inputs = { audit: true, oidc, api_server_args, kubeadm_config };
    const list = listAt<Flag>(clusterConfiguration(view(inputs)), "apiServer.extraArgs");
    for (const [name, value] of Object.entries({ ...api_server_args, "audit-log-maxage": 5 }))
      assert.deepEqual(
        list.filter((flag) => flag.name.startsWith(name)),
        [{ name, value: String(value) }],
      );
    assert.equal(kubeletConfiguration(view(inputs)).tlsCipherSuites, undefined);
  });
});

describe("encrypt_secrets", () => {
  it("does not by itself give or take a running API server's key file", () => {
    assert.equal(flags({ encrypt_secrets: true }, RUNNING)[FLAG], undefined);
    for (const inputs of [{ encrypt_secrets: false }, { api_server_args: { [FLAG]: "/etc/mine" } }]) {
      assert.equal(flags(inputs, { ...RUNNING, encrypted: true })[FLAG], KEY_FILE);
      assert.equal(wantsEncryption(view(inputs, { ...RUNNING, encrypted: true })), false);
    }
    assert.deepEqual(flags({}, { ...adopted(FLAG, KEY_FILE), encrypted: false }), {});
  });

  it("keeps one key for all attempts at an install on an external etcd", async () => {
    const inputs = { external_etcd: { endpoints: ["https://192.0.2.9:2379"] } };
    const { cluster } = new Deployment({ master: 1, worker: 0 }, inputs).node("m1");
    const secrets = new Map<string, string>();
    Object.assign(cluster.ctx, { secrets });
    const attempt = async () => /secret: \S{44}/.exec((await writeFirstKey(cluster))!.text)![0];
    assert.equal(await attempt(), await attempt());
  });
});

describe("the record of a cluster that another state built", () => {
  const cis = Object.entries(CIS_FLAGS).flatMap(([program, list]) =>
    list.map(({ name, value }) => `${program}.${name} ${value}`),
  );
  const found = (lines: string[], inputs = {}, record: Partial<ClusterRecord> = RUNNING) =>
    hardeningFound(view(inputs, record), new Answers(lines.join("\n")));

  it("learns from a master what the cluster has, and not what its owner set by hand", () => {
    assert.deepEqual(found([...cis, `apiServer.${FLAG} ${KEY_FILE}`]), { encrypted: true, cis: true });
    assert.deepEqual(found([cis[0]!, `apiServer.${FLAG} /etc/mine`]), { encrypted: false, cis: false });
    assert.equal(found(cis.slice(1), { api_server_args: { profiling: true } }).cis, true);
    assert.equal(found(cis, {}, adopted("v", "2")).cis, false);
  });

  it("follows a backup's files, whatever its record says", () => {
    assert.equal(hardeningOfBackup(emptyRecord(), { [KEY_FILE]: "" }).encrypted, true);
    assert.equal(hardeningOfBackup({ ...emptyRecord(), encrypted: true }, {}).encrypted, false);
  });
});

describe("the audit log's folder", () => {
  const own = (path: string, more = {}) => mounts({ api_server_args: { "audit-log-path": path }, ...more });

  it("comes from the master, also for a path of the user's", () => {
    assert.ok(AUDIT_LOG.startsWith(`${mounts({ audit: true })[0]}/`));
    assert.deepEqual(own("/srv/logs/api.log"), ["/srv/logs"]);
    for (const path of ["-", "/dev/stdout", "/api.log"]) assert.deepEqual(own(path), []);
  });

  it("is not mounted twice", () => {
    const kubeadm_config = withApiServer({ extraVolumes: [{ name: "mine", hostPath: "/data", mountPath: "/srv/" }] });
    assert.deepEqual(own("/srv/logs/api.log", { kubeadm_config }), ["/srv/"]);
    assert.deepEqual(own("/srv2/api.log", { kubeadm_config }), ["/srv/", "/srv2"]);
  });

  it("does not keep an extra file from the workers, which get no policy", async () => {
    const extra_files = [{ path: "/srv/mode", content: "" }];
    const inputs = { audit: true, api_server_args: { "audit-log-path": "/srv/api.log" }, extra_files };
    const { cluster } = new Deployment({ master: 1, worker: 1 }, inputs).node("m1");
    assert.deepEqual(
      (await suppliedFiles(cluster, "worker")).map(({ path }) => path),
      ["/srv/mode"],
    );
  });
});

describe("oidc", () => {
  it("puts a prefix before users and groups unless told not to", () => {
    const prefixes = (more = {}) =>
      ["username", "groups"].map((kind) => flags({ oidc: { ...oidc, ...more } })[`oidc-${kind}-prefix`]);
    assert.deepEqual(prefixes(), ["oidc:", "oidc:"]);
    assert.deepEqual(prefixes({ username_prefix: "", groups_prefix: "" }), ["-", undefined]);
  });

  it("gives each required claim a flag", () => {
    const document = clusterConfiguration(view({ oidc: { ...oidc, required_claims: { hd: "shop", tier: 1 } } }));
    const required = listAt<Flag>(document, "apiServer.extraArgs").filter(({ name }) => name === "oidc-required-claim");
    assert.deepEqual(
      required.map(({ value }) => value),
      ["hd=shop", "tier=1"],
    );
  });

  it("refuses a CA file that holds no certificate", async () => {
    const { cluster } = new Deployment({ master: 1, worker: 0 }, { oidc: { ...oidc, ca_file: "package.json" } }).node(
      "m1",
    );
    await assert.rejects(suppliedFiles(cluster, "master"), /oidc.ca_file: package.json holds no sound certificate/);
  });
});

describe("bad hardening inputs", () => {
  it("are refused by name", () => {
    const cases: [object, RegExp][] = [
      [{ encrypt_secrets: "maybe" }, /encrypt_secrets: must be true, false or auto/],
      [{ audit: "policy.yaml" }, /audit: must be true, false or a mapping/],
      [{ audit: { policy: "a" } }, /audit: policy is not a setting/],
      [{ audit: { keep: 0 } }, /audit.keep: /],
      [{ oidc: { issuer_url: oidc.issuer_url } }, /oidc: needs both issuer_url and client_id/],
      [{ oidc: { groups_claim: "roles" } }, /oidc: needs both issuer_url and client_id/],
      [{ oidc: { ...oidc, issuer_url: "http://id.example.org" } }, /oidc.issuer_url: must be an https/],
      [{ oidc: { ...oidc, groups_prefix: "system:" } }, /oidc.groups_prefix: must not start with system:/],
      [{ oidc: { ...oidc, signing_algorithms: "HS256" } }, /oidc.signing_algorithms.0: must be among/],
    ];
    for (const [inputs, message] of cases) assert.throws(() => settingsWith(inputs), message);
  });

  it("are refused when they contradict the API server's flags", () => {
    const faults = (...given: Parameters<typeof view>) => hardeningFaults(view(...given)).map(({ input }) => input);
    assert.deepEqual(faults({ encrypt_secrets: true, audit: true, oidc }), []);
    assert.deepEqual(faults({ encrypt_secrets: true }, adopted(FLAG, "/etc/theirs")), ["encrypt_secrets"]);
    assert.deepEqual(faults({ oidc, api_server_args: { "authentication-config": "/etc/auth" } }), ["oidc"]);
    assert.deepEqual(faults({ audit: true, api_server_args: { "audit-log-path": "api.log" } }), ["audit"]);
    assert.deepEqual(faults({ extra_files: [{ path: KEY_FILE, content: "" }] }), ["extra_files"]);
  });
});
