/** Builds Debian packages that behave like those of pkgs.k8s.io. */
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { removeTree, type Tree, treeOf, writeTree } from "../system/files.js";
import { run } from "../system/programs.js";
import { describeDeb } from "./apt.js";
import { DEBIAN_ROOT } from "./debian.js";

const KUBELET_UNIT = `[Unit]
Description=Kubernetes node agent
Wants=network-online.target
After=network-online.target

[Service]
ExecStart=/usr/bin/kubelet
Restart=always
StartLimitInterval=0
RestartSec=10

[Install]
WantedBy=multi-user.target
`;

const KUBEADM_DROP_IN = `[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
`;

/** A first install enables the kubelet. Nothing starts or restarts it. */
const KUBELET_POSTINST = `#!/bin/sh
if [ "$1" = configure ] && [ -z "$2" ]; then systemctl preset kubelet.service || true; fi
`;

interface Package {
  name: string;
  version: string;
  depends?: string;
  files: Tree;
}

/** The folder, below the web server's root, of the repository for a release's minor version. */
export function repositoryOf(version: string): string {
  return `core:/stable:/v${version.split(".", 2).join(".")}/deb`;
}

export async function buildPackages(www: string, version: string, binaries: string, cniVersion: string): Promise<void> {
  const program = (name: string): Tree => ({ [`usr/bin/${name}`]: { from: join(binaries, name) } });
  const packages: Package[] = [
    { name: "kubectl", version, files: program("kubectl") },
    {
      name: "kubeadm",
      version,
      files: { ...program("kubeadm"), "usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf": KUBEADM_DROP_IN },
    },
    {
      name: "kubelet",
      version,
      depends: "iptables, kubernetes-cni, mount, util-linux, libc6",
      files: {
        ...program("kubelet"),
        "usr/lib/systemd/system/kubelet.service": KUBELET_UNIT,
        "etc/default/kubelet": "KUBELET_EXTRA_ARGS=\n",
        "etc/kubernetes/manifests/.kubelet-keep": "",
        "DEBIAN/conffiles": "/etc/default/kubelet\n",
        "DEBIAN/postinst": { script: KUBELET_POSTINST },
      },
    },
    {
      name: "kubernetes-cni",
      version: cniVersion,
      files: await treeOf(join(DEBIAN_ROOT, "usr/lib/cni"), "opt/cni/bin"),
    },
  ];
  for (const description of packages) await buildPackage(join(www, repositoryOf(version)), description);
}

async function buildPackage(repository: string, { name, version, depends, files }: Package): Promise<void> {
  const control = [
    `Package: ${name}`,
    `Version: ${version}-1.1`,
    "Architecture: amd64",
    "Maintainer: kubewright lab <lab@kubewright.invalid>",
    ...(depends ? [`Depends: ${depends}`] : []),
    `Description: ${name}, packed for the kubewright lab`,
  ];
  const stage = join(repository, "stage");
  const file = `amd64/${name}_${version}-1.1_amd64.deb`;
  await writeTree(stage, { ...files, "DEBIAN/control": `${control.join("\n")}\n` });
  await mkdir(join(repository, "amd64"), { recursive: true });
  // A fixed date makes kubernetes-cni the same file for each patch release of a minor.
  const build = ["dpkg-deb", "-Znone", "--root-owner-group", "--build", stage, join(repository, file)];
  await run(["env", "SOURCE_DATE_EPOCH=1000000000", ...build]);
  await removeTree(stage);
  await describeDeb(repository, file);
}
