import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync, symlinkSync } from "node:fs";
import { describe, it } from "mocha";
import {
  noteCopiedFile,
  printExtraFiles,
  takeBackAllFiles,
  takeBackFiles,
} from "../../plugin/host/system/extra-files.js";
import { changedPaths, diffFiles, syncFiles } from "../../plugin/host/system/files.js";
import { Sandbox } from "./fixture.js";

describe("extra files on a machine", () => {
  const box = new Sandbox();
  const extra = (path: string, content: string | Buffer = "ours") => ({ path, content, mode: "0600", extra: true });

  it("keep every byte", () => {
    const bytes = Buffer.from(Array.from({ length: 512 }, (_, index) => index % 256));
    box.run(syncFiles([extra("/etc/keytab", bytes)]));
    assert.deepEqual(readFileSync(box.path("etc/keytab")), bytes);
    assert.deepEqual(changedPaths(box.run(diffFiles([extra("/etc/keytab", bytes)]))), []);
  });

  it("give back the machine's own file with its mode, however often they changed", () => {
    box.write("etc/motd", "theirs", 0o640);
    for (const content of ["first", "second"]) box.run(syncFiles([extra("/etc/motd", content), extra("/etc/new")]));
    assert.equal(box.run(printExtraFiles), "created /etc/new\nreplaced /etc/motd\n");
    for (let run = 0; run < 2; run++) box.run(takeBackFiles(["/etc/motd", "/etc/new"]));
    assert.deepEqual([readdirSync(box.path("etc")), box.read("etc/motd")], [["motd"], "theirs"]);
    assert.equal(statSync(box.path("etc/motd")).mode & 0o777, 0o640);
    assert.equal(box.run(printExtraFiles), "");
  });

  it("leave a file that was already the same, and give back a link as a link", () => {
    box.write("etc/same", "ours", 0o600);
    symlinkSync("nowhere", box.path("etc/link"));
    box.run(syncFiles([extra("/etc/same"), extra("/etc/link"), extra("/etc/new")]));
    box.run(takeBackAllFiles);
    assert.deepEqual(readdirSync(box.path("etc")), ["link", "same"]);
    assert.equal(readlinkSync(box.path("etc/link")), "nowhere");
    assert.deepEqual(readdirSync(box.path("var/lib/kubewright")), []);
  });

  it("take back nothing that is not in the ledger, and replace no folder", () => {
    box.write("etc/own/file", "theirs");
    box.run(takeBackFiles(["/etc/own/file"]));
    assert.match(box.attempt(syncFiles([extra("/etc/own")])).stderr, /is a folder/);
    assert.deepEqual(readdirSync(box.path("etc/own")), ["file"]);
  });

  it("that came from another master are left by an update, and go at a reset", () => {
    box.run(noteCopiedFile("/etc/key"));
    box.write("etc/key", "secret");
    assert.equal(box.run(printExtraFiles), "");
    box.run(takeBackAllFiles);
    assert.equal(existsSync(box.path("etc/key")), false);
  });

  it("include a file of the API server that is in no list, if the API server mounts it as ours", () => {
    const remains = (volume: string, flag = "encryption-provider-config"): boolean => {
      const path = box.path("etc/key");
      box.write("etc/key", "secret");
      const manifest = `    - --${flag}=${path}\n    - mountPath: ${path}\n      name: ${volume}\n`;
      box.write("etc/kubernetes/manifests/kube-apiserver.yaml", manifest);
      box.run(takeBackAllFiles);
      return existsSync(path);
    };
    assert.deepEqual([remains("theirs"), remains("kubewright-file-0")], [true, false]);
    assert.equal(remains("kubewright-file-1", "token-auth-file"), false);
  });
});
