/** Runs the approver in a real shell, on requests that openssl has made. kubectl is a function that lists them. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { approveRequests, knownMachinesSet } from "../../plugin/kubeadm/approver.js";
import { sh } from "../../plugin/ssh/shell.js";
import { Deployment } from "./deployment.js";

interface Request {
  name?: string;
  user?: string;
  groups?: string;
  usages?: string;
  subject?: string;
  extensions?: string[];
  edit?: (pem: string) => string;
}

describe("the approver of kubelets' certificates", () => {
  let folder: string;
  before(() => {
    folder = mkdtempSync(join(tmpdir(), "kubewright-approver-"));
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    writeFileSync(join(folder, "key"), privateKey.export({ type: "pkcs8", format: "pem" }));
    writeFileSync(join(folder, "config"), "[req]\ndistinguished_name=dn\n[dn]\n");
  });
  after(() => rmSync(folder, { recursive: true }));

  const deployment = new Deployment({ master: 1, worker: 1 }, { metrics: true });
  deployment.record.machines.host_w1!.secondAddress = "fd00::a:2";
  const machines = Object.entries(knownMachinesSet(deployment.node("m1").cluster).objects[0]!.data as object);

  function lineOf(request: Request): string {
    const { name = "csr-a", user = "system:node:w1", groups = ",system%3Anodes,system%3Aauthenticated," } = request;
    const { usages = ",digital+signature,server+auth,", subject = "/O=system:nodes/CN=system:node:w1" } = request;
    const { extensions = ["subjectAltName=DNS:w1,IP:192.0.2.2"], edit = String } = request;
    const words = ["req", "-new", "-config", "config", "-key", "key", "-subj", subject];
    const pem = execFileSync("openssl", [...words, ...extensions.flatMap((each) => ["-addext", each])], {
      cwd: folder,
    });
    return [name, encodeURIComponent(user), groups, usages, btoa(edit(String(pem)))].join(" ");
  }

  function judge(...requests: Request[]): { said: string; approved: string } {
    const script = sh`set -eu; : >approved
      kubectl() { case $* in
        'get csr'*) printf '%s\n' ${requests.map(lineOf)} ;;
        *configmap*) printf '%s %s\n' ${machines.flat()} ;;
        'certificate approve'*) shift 4; echo "$*" >>approved ;;
      esac; }
      ${approveRequests}`;
    const said = execFileSync("sh", { input: script.text, cwd: folder, encoding: "utf8" });
    return { said, approved: readFileSync(join(folder, "approved"), "utf8").trim() };
  }

  it("approves a known kubelet's own names, in both families, and passes over the others", () => {
    const both = { name: "csr-c", extensions: ["subjectAltName=DNS:w1,IP:192.0.2.2,IP:fd00::a:2"] };
    assert.equal(judge({}, { name: "csr-b", user: "ada" }, both).approved, "csr-a csr-c");
  });

  const names = (list: string): Request => ({ extensions: [`subjectAltName=${list}`] });
  const refusals: [string, Request, RegExp][] = [
    ["another machine's address", names("DNS:w1,IP:192.0.2.1"), /asks for IP:192.0.2.1,/],
    ["an address that begins like its own", names("IP:192.0.2.22"), /asks for IP:192.0.2.22,/],
    ["another name", names("DNS:w1,DNS:kubernetes,IP:192.0.2.2"), /asks for DNS:kubernetes,/],
    ["a wildcard", names("DNS:*"), /asks for DNS:\*,/],
    ["its address as a DNS name", names("DNS:192.0.2.2"), /asks for DNS:192.0.2.2,/],
    ["a URI", names("DNS:w1,URI:spiffe://w1"), /asks for URI:/],
    ["no names", { extensions: [] }, /no names/],
    ["an extension after the names", { extensions: ["subjectAltName=DNS:w1", "basicConstraints=CA:true"] }, /asks for/],
    ["an extension before them", { extensions: ["basicConstraints=CA:true", "subjectAltName=DNS:w1"] }, /other ext/],
    ["another node's subject", { subject: "/O=system:nodes/CN=system:node:m1" }, /subject is not its requester/],
    ["another group", { subject: "/O=system:masters/CN=system:node:w1" }, /subject is not its requester/],
    ["the use as a client", { usages: ",client+auth,server+auth," }, /usage client\+auth/],
    ["a request by a bootstrap token", { user: "system:bootstrap:abcdef" }, /not a node/],
    ["a node's name outside its group", { groups: ",system%3Aauthenticated," }, /not a node/],
    [
      "a machine that is not known",
      { user: "system:node:w2", subject: "/O=system:nodes/CN=system:node:w2" },
      /not a known/,
    ],
    ["two requests in one", { edit: (pem) => pem + pem }, /not one plain request/],
    ["text that is no request", { edit: () => "hello" }, /not one plain request/],
    ["a name that kubectl would take for a flag", { name: "--all" }, /its name/],
  ];
  for (const [what, request, why] of refusals) {
    it(`refuses ${what}`, () => {
      const { said, approved } = judge(request);
      assert.equal(approved, "");
      assert.match(said, why);
    });
  }
});
