import type { Facts } from "./facts.js";
import { describeOwner, ownerAdvice } from "../system/marker.js";
import type { Finding } from "./finding.js";
import type { HostSpec } from "../system/spec.js";

export function checkOwnership(facts: Facts, spec: HostSpec): Finding[] {
  if (facts.marker?.cluster === spec.clusterId) return [];
  if (facts.marked) return [{ check: "ownership", message: describeOwner(facts.marker), advice: ownerAdvice }];
  if (!facts.joined) return [];
  return [
    {
      check: "ownership",
      message: "The machine is already in a cluster: /etc/kubernetes holds a kubelet.conf or static pods.",
      advice:
        "Take that cluster over with `kubewright adopt`, or, if it is no longer needed, run `kubeadm reset --cleanup-tmp-dir` there and remove what that leaves in /etc/cni/net.d, /var/lib/cni and /var/lib/weave.",
    },
  ];
}
