/** Tells the pod network's configuration files from those that the machine had before it was ours. */
import { sh } from "../../ssh/shell.js";
import { stateFolder } from "./files.js";

const foundList = `${stateFolder}/cni-found`;

/** The files that containerd would load. */
export const printCniConfigs = sh`for file in /etc/cni/net.d/*.conf /etc/cni/net.d/*.conflist /etc/cni/net.d/*.json; do
  if [ -f "$file" ]; then printf 'cni_config %s\n' "$file"; fi
done`;

/** For a machine that is about to be claimed. On one that is a node already, the files are its cluster's. */
export const noteCniConfig = sh`mkdir -p ${stateFolder}
if [ -e /etc/kubernetes/kubelet.conf ]; then :; else printf '%s\n' /etc/cni/net.d/*; fi >${foundList}`;

/** Removes all but the files that `noteCniConfig` found. */
export const removeCniConfig = sh`for file in /etc/cni/net.d/*; do
  grep -qsxF -- "$file" ${foundList} || rm -rf -- "$file"
done`;
