import type { ClusterNode } from "../cluster/cluster.js";
import type { Answers } from "../host/system/answers.js";
import {
  userKubeconfigsAreCurrent,
  withdrawUserKubeconfigs,
  writeUserKubeconfigs,
} from "../kubeadm/user-kubeconfig.js";
import { findNode } from "../kubernetes/nodes.js";
import { type Step, stepIf } from "./drift.js";
import { apiAnswers } from "./turn.js";

/** `printed` is the output of `printUserKubeconfigs`. */
export async function viewerSteps(node: ClusterNode, printed: Answers): Promise<Step[]> {
  const { cluster, pool } = node;
  if (!pool.settings.userKubeconfig) {
    const present = printed.has("viewer_program") || printed.all("kubeconfig").some((sum) => sum !== "none");
    return stepIf(present ? ["remove the users' kubeconfig"] : [], () => withdrawUserKubeconfigs(node));
  }
  const kubeNode = (await apiAnswers(cluster)) ? await findNode(node) : undefined;
  if (!kubeNode || userKubeconfigsAreCurrent(node, kubeNode.metadata.name, printed)) return [];
  return stepIf(["write the users' kubeconfig"], () => writeUserKubeconfigs(node));
}
