import type { MachineCheck } from "./finding.js";

/**
 * containerd takes the first file in the folder, and calls the network ready as soon as there is one. So a file that
 * sorts after ours does harm too: the first pods get its addresses.
 */
export const checkCniConfig: MachineCheck = ({ cniConfigs }) => {
  if (cniConfigs.length === 0) return [];
  return [
    {
      check: "cni",
      message: `The machine has the configuration of another pod network, which its pods would use: ${cniConfigs.join(", ")}.`,
      advice:
        "Move it out of that folder, as kubewright deletes no file of yours. If it is this cluster's, waive the check.",
    },
  ];
};
