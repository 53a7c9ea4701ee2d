import assert from "node:assert/strict";
import { beforeEach, describe, it } from "mocha";
import { pollFor } from "../../plugin/async/wait.js";
import { Retry } from "../../plugin/errors.js";
import { inMastersTurn } from "../../plugin/kubeadm/masters-turn.js";
import { Deployment } from "./deployment.js";

describe("the masters' turn", () => {
  let deployment: Deployment;
  let [isLearner, asked] = [true, 0];
  const until = (condition: () => boolean) => pollFor(new AbortController().signal, 60, async () => condition());
  const next = () => inMastersTurn(deployment.node("m3"), () => Promise.resolve());

  /** Begins the join of m2, which lasts until `end` is called. */
  async function beginJoin(workflow = "install") {
    const node = deployment.node("m2");
    Object.assign(node.cluster.ctx, { workflow });
    const [url, peerUrl] = [2379, 2380].map((port) => `https://${node.member.nodeAddress}:${port}`);
    const said = () => `b2, started, m2, ${peerUrl}, ${url}, ${isLearner}\n${url} is healthy\n`;
    Object.assign(node.host, { attempt: () => Promise.resolve({ code: 0, stdout: (asked++, said()), stderr: "" }) });
    let end: ((error?: Error) => void) | undefined;
    const done = inMastersTurn(node, (onJoin) => {
      onJoin();
      return new Promise((resolve, reject) => (end = (error) => (error ? reject(error) : resolve())));
    });
    await until(() => end !== undefined);
    return { done, end: end! };
  }

  beforeEach(() => {
    deployment = new Deployment({ master: 3, worker: 0 }, { control_plane_endpoint: "api.example:6443" });
    for (const id of ["host_m2", "host_m3"]) deployment.record.machines[id].joined = false;
    [isLearner, asked] = [true, 0];
  });

  it("passes on in a first install once the new etcd member votes, and a later failure still counts", async () => {
    const { done, end } = await beginJoin();
    await until(() => asked > 1);
    await assert.rejects(next(), Retry);
    isLearner = false;
    await until(() => deployment.record.turns.masters.holders.length === 0);
    await next();
    end(new Error("no API server"));
    await assert.rejects(done, /no API server/);
  });

  it("stays with a master whose join fails before that", async () => {
    const { done, end } = await beginJoin();
    end(new Error("no etcd"));
    await assert.rejects(done, /no etcd/);
    await assert.rejects(next(), Retry);
  });

  it("lasts for the whole join in a running cluster", async () => {
    isLearner = false;
    const { done, end } = await beginJoin("scale");
    await assert.rejects(next(), Retry);
    assert.equal(asked, 0);
    end();
    await done;
    await next();
  });
});
