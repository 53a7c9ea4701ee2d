import type { Facts } from "../facts.js";
import { describeOwner, ownerAdvice } from "../marker.js";
import type { HostSpec } from "../settings.js";
import type { Finding } from "./finding.js";

export function checkOwnership(facts: Facts, spec: HostSpec): Finding[] {
  if (facts.marker?.cluster === spec.clusterId) return [];
  if (facts.marked) return [{ check: "ownership", message: describeOwner(facts.marker), advice: ownerAdvice }];
  if (!facts.joined) return [];
  return [
    {
      check: "ownership",
      message: "The machine is already in a cluster: /etc/kubernetes holds a kubelet.conf or static pods.",
      advice: "Take that cluster over with `kubewright adopt`, or run `kubeadm reset` there if it is no longer needed.",
    },
  ];
}
