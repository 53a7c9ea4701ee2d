/** Makes a lab host publish signed apt and rpm repositories, laid out like those of pkgs.k8s.io and of Docker. */
import { repositoryOf } from "../../lab/content/packages.js";
import { requireLab } from "../../lab/record.js";
import { VERSIONS } from "../../plugin/versions.js";
import { addressOf, on, REPOSITORY_URL } from "./harness/index.js";

/** The lab's containerd 2 is published under this number, which is of the pinned series. */
export const DOCKER_CONTAINERD = VERSIONS.containerd.replace(/\d+$/, "9");
/** Empty packages that must not be chosen. */
const OTHER_CONTAINERDS = ["1.7.29", "2.90.0"];

const RPM_TOOLS = "dnf rpm createrepo-c";

export function installDebs(host: number, packages: string): Promise<string> {
  const install = `DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends ${packages}`;
  return on(host, `apt-get -qq update; ${install} >/dev/null`);
}

/** Leaves the host with dnf for apt, firewalld running and no containerd, and has it call itself Rocky Linux. */
export async function becomeRhel(host: number): Promise<void> {
  await installDebs(host, "dnf rpm firewalld nftables");
  await on(
    host,
    `systemctl stop containerd; dpkg --purge containerd runc >/dev/null
    rm /usr/bin/apt-get /usr/lib/apt/apt-helper /etc/os-release
    printf 'ID=rocky\\nID_LIKE="rhel centos fedora"\\nVERSION_ID=10.1\\nPRETTY_NAME="Rocky Linux 10.1"\\n' >/etc/os-release
    mkdir -p /etc/yum.repos.d; echo 10 >/etc/dnf/vars/releasever; rpm --initdb
    systemctl enable --now firewalld || { journalctl -n 30 -o cat >&2; false; }`,
  );
}

/** One key in two copies: as it was when it expired a year after its making, and extended. */
const MAKE_KEY = `mkdir -p /srv/www; cd /srv
gpg="gpg --batch --quiet --pinentry-mode=loopback --passphrase="
$gpg --faked-system-time 20240101T000000! --quick-generate-key publisher rsa2048 sign 20250101T120000 2>/dev/null
fingerprint=$($gpg --with-colons --list-keys 2>/dev/null | awk -F: '$1 == "fpr" { print $10; exit }')
$gpg --armor --export >expired.asc
$gpg --quick-set-expire $fingerprint 2y
$gpg --armor --export | tee extended.asc >key.asc
systemd-run -q busybox httpd -f -p 8080 -h /srv/www
echo $fingerprint`;

const relabel = (): string => requireLab().components.containerd.replaceAll(".", "\\.");

/** Docker's package holds runc too, and ships a configuration without the CRI plugin. */
const stageContainerd =
  (): string => `mkdir -p /srv/containerd/{usr/bin,usr/lib/systemd/system,etc/containerd} /srv/empty
cd /srv/containerd
cp /usr/bin/{containerd-shim-runc-v2,ctr} /usr/sbin/runc usr/bin/
sed 's/${relabel()}+/${DOCKER_CONTAINERD}+/g' /usr/bin/containerd >usr/bin/containerd; chmod 755 usr/bin/containerd
cp /usr/lib/systemd/system/containerd.service usr/lib/systemd/system/
echo 'disabled_plugins = ["cri"]' >etc/containerd/config.toml`;

/** Defines `pack FOLDER NAME VERSION RELEASE FILES [TAG]`, which signs the rpm, and `index FOLDER`. */
const RPM_FUNCTIONS = `pack() {
  { printf 'Name: %s\\nVersion: %s\\nRelease: %s\\nSummary: test\\nLicense: none\\nAutoReqProv: no\\n%s\\n' "$2" "$3" "$4" "$6"
    printf '%%description\\n%%install\\ncp -al %s/. %%{buildroot}\\n%%files\\n' "$5"
    find "$5" -path "$5/etc/*" -type f -printf '%%config(noreplace) /%P\\n' -o -type f -printf '/%P\\n'; } >/srv/spec
  rpmbuild -bb --quiet -D "_topdir /srv/build" -D "_rpmdir $1" -D '_binary_payload w0.ufdio' -D '_build_id_links none' \\
    -D '__spec_install_post %{nil}' /srv/spec
  rpmsign --addsign -D '_gpg_name publisher' "$1/x86_64/$2-$3-$4.x86_64.rpm" >/dev/null
}
index() { createrepo_c --quiet --no-database "$1"; ln -sf /srv/key.asc "$1/repodata/repomd.xml.key"; }`;

export class Publisher {
  private constructor(
    private readonly host: number,
    readonly fingerprint: string,
  ) {}

  /** Call it while the host still has apt and the lab's containerd. */
  static async on(host: number, format: "deb" | "rpm"): Promise<Publisher> {
    await installDebs(host, `gpg gpg-agent ${format === "rpm" ? RPM_TOOLS : ""}`);
    await on(host, stageContainerd());
    return new Publisher(host, await on(host, MAKE_KEY));
  }

  get url(): string {
    return `http://${addressOf(this.host)}:8080`;
  }

  /** The part of `package_repository` that names Docker's repository. */
  get docker(): { containerd_url: string; containerd_key_fingerprint: string } {
    return { containerd_url: `${this.url}/linux`, containerd_key_fingerprint: this.fingerprint };
  }

  async serveKey(copy: "expired" | "extended"): Promise<void> {
    await on(this.host, `cp /srv/${copy}.asc /srv/key.asc`);
  }

  async publishContainerdDebs(): Promise<void> {
    await on(
      this.host,
      `mkdir -p /srv/www/linux/debian/{pool,dists/trixie/stable/binary-amd64}; cd /srv/www/linux/debian
      ln -s /srv/key.asc gpg
      index=stable/binary-amd64/Packages
      pack() {
        mkdir -p $2/DEBIAN; (cd $2; find etc -type f -printf '/%p\\n' 2>/dev/null || :) >$2/DEBIAN/conffiles
        printf '%s\\n' 'Package: containerd.io' "Version: $1-1~debian.13~trixie" 'Architecture: amd64' 'Maintainer: test' \\
          'Conflicts: containerd, runc' 'Replaces: containerd, runc' 'Provides: containerd, runc' 'Description: test' >$2/DEBIAN/control
        printf '#!/bin/sh\\ndeb-systemd-helper unmask containerd.service\\n' >$2/DEBIAN/postinst; chmod 755 $2/DEBIAN/postinst
        dpkg-deb -Znone --build $2 pool/$1.deb >/dev/null
        { cat $2/DEBIAN/control; echo "Filename: pool/$1.deb"; stat -c 'Size: %s' pool/$1.deb
          echo "SHA256: $(sha256sum <pool/$1.deb | cut -c1-64)"; echo; } >>dists/trixie/$index
      }
      pack ${DOCKER_CONTAINERD} /srv/containerd
      for version in ${OTHER_CONTAINERDS.join(" ")}; do pack $version /srv/empty; done
      cd dists/trixie
      printf '%s\\n' 'Suite: trixie' 'Components: stable' 'Architectures: amd64' "Date: $(date -Ru)" 'SHA256:' \\
        " $(sha256sum <$index | cut -c1-64) $(stat -c %s $index) $index" | gpg --batch --clearsign >InRelease`,
    );
  }

  async publishContainerdRpms(): Promise<void> {
    await this.publishRpms(
      "linux/centos/10/x86_64/stable",
      `pack $folder containerd.io ${DOCKER_CONTAINERD} 1.el10 /srv/containerd
      for version in ${OTHER_CONTAINERDS.join(" ")}; do pack $folder containerd.io $version 1.el10 /srv/empty; done
      ln -s /srv/key.asc /srv/www/linux/centos/gpg`,
    );
  }

  /** The files are those of the lab's debs. */
  async publishKubernetesRpms(version: string, programs = ["kubeadm", "kubelet", "kubectl"]): Promise<void> {
    const packages = [...programs.map((name) => `${name}_${version}`), `kubernetes-cni_${requireLab().components.cni}`];
    await this.publishRpms(
      repositoryOf(version).replace(/deb$/, "rpm"),
      `for package in ${packages.join(" ")}; do
        curl -fsS ${REPOSITORY_URL}/${repositoryOf(version)}/amd64/$package-1.1_amd64.deb | dpkg-deb -x - /srv/stage
        needs=; [ \${package%_*} != kubelet ] || needs='Requires: kubernetes-cni'
        pack $folder \${package%_*} \${package#*_} 150500.1.1 /srv/stage "$needs"
        rm -r /srv/stage
      done`,
    );
  }

  /** Publishes empty packages of modules for these kernels, and returns the text of a .repo file for them. */
  async publishKernelModules(kernels: string[]): Promise<string> {
    await this.publishRpms(
      "baseos",
      `for kernel in ${kernels.join(" ")}; do
        pack $folder kernel-modules-extra \${kernel%-*} \${kernel#*-} /srv/empty "Provides: kernel-modules-extra-uname-r = $kernel.x86_64"
      done`,
    );
    return `[baseos]\nname=baseos\nbaseurl=${this.url}/baseos\ngpgcheck=0\n`;
  }

  private async publishRpms(folder: string, packing: string): Promise<void> {
    await on(this.host, `${RPM_FUNCTIONS}\nfolder=/srv/www/${folder}\n${packing}\nindex $folder`);
  }
}
