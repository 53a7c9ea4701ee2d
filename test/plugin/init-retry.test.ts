import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { initialise } from "../../plugin/kubeadm/init.js";
import type { Host } from "../../plugin/ssh/host.js";
import { Deployment } from "./deployment.js";

describe("a kubeadm init that fails", () => {
  /** Returns the error and the long steps that ran, on a machine that answers each step as given. */
  async function fail(answers: Record<string, string>): Promise<{ message: string; steps: string[] }> {
    const node = new Deployment({ master: 1, worker: 0 }).node("m1");
    const steps: string[] = [];
    const ignore = () => Promise.resolve();
    Object.assign(node.cluster.ctx, { secrets: { get: ignore, set: ignore } });
    const answer = (step: string) => {
      const failed = step in answers && step !== "look for a refused setting";
      const [stdout, stderr] = failed ? ["", answers[step]] : [answers[step] ?? "", ""];
      return Promise.resolve({ code: failed ? 1 : 0, stdout, stderr });
    };
    node.host = {
      address: node.member.address,
      logger: { info: ignore, warn: ignore, debug: ignore },
      run: () => Promise.resolve("outside"),
      attempt: answer,
      runDetached: (step: string) => (steps.push(step), answer(step)),
    } as unknown as Host;
    const error = await initialise(node).then(
      () => assert.fail("It succeeded."),
      (cause: Error) => cause,
    );
    return { message: error.message, steps };
  }
  const attempts = async (said: string) =>
    (await fail({ "kubeadm init": said })).steps.filter((step) => step === "kubeadm init").length;

  it("is tried three times if the cause may pass", async () => {
    assert.equal(await attempts("\t[ERROR ImagePull]: failed to pull image a: i/o timeout"), 3);
    assert.equal(await attempts("error: error execution phase wait-control-plane: context deadline exceeded"), 3);
  });

  it("is tried once if the machine or the settings are at fault", async () => {
    assert.equal(await attempts("\t[ERROR NumCPU]: the number of available CPUs 1 is less than the required 2"), 1);
    assert.equal(await attempts("\t[ERROR ImagePull]: failed to pull image a: a: not found"), 1);
    assert.equal(await attempts("error: invalid phase name: adon"), 1);
  });

  it("is tried once if a program refuses a setting, and quotes that program", async () => {
    const { message, steps } = await fail({
      "kubeadm init": "error: error execution phase wait-control-plane: context deadline exceeded",
      "look for a refused setting": "kube-apiserver: Error: unknown flag: --typo\n",
    });
    assert.deepEqual(steps, ["kubeadm init"]);
    assert.match(message, /unknown flag: --typo/);
  });

  it("never starts with a configuration that kubeadm refuses", async () => {
    const { message, steps } = await fail({
      "validate the configuration": `error: error unmarshaling configuration schema.GroupVersionKind{Group:"kubelet.config.k8s.io", Version:"v1beta1", Kind:"KubeletConfiguration"}: strict decoding error: unknown field "maxPodz"
To see the stack trace of this error execute with --v=5 or higher`,
    });
    assert.deepEqual(steps, []);
    assert.match(message, /refuses the configuration: KubeletConfiguration: unknown field "maxPodz"\nCorrect/);
  });
});
