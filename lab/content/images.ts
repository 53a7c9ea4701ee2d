/** Packs real programs as the images that a kubeadm cluster pulls. */
import { join } from "node:path";
import { IMAGES } from "../../plugin/versions.js";
import { type Tree, treeOf } from "../system/files.js";
import { run } from "../system/programs.js";
import { CONTROL_PLANE } from "./binaries.js";
import { DEBIAN_ROOT, debianFile, withLibraries } from "./debian.js";
import { MEDIA_TYPES, RegistryStorage } from "./registry.js";
import { haproxyFiles } from "./haproxy.js";

export const BUSYBOX_IMAGE = "docker.io/library/busybox:lab";

/** CoreDNS 1.8.4 rejects two cache options that kubeadm writes. The pod's only writable folder is /dev/shm. */
const COREDNS = `#!/bin/sh
sed -E '/disable (success|denial)/d' /etc/coredns/Corefile >/dev/shm/Corefile
exec /coredns -conf /dev/shm/Corefile
`;

/** Before an upgrade, kubeadm runs the pause image with -v as a health check. */
const PAUSE = `#!/bin/sh
[ "$1" != -v ] || exit 0
exec /usr/bin/catatonit -P
`;

export interface ImageTags {
  etcd: string;
  coredns: string;
  pause: string;
}

interface Image {
  name: string;
  files?: Tree;
  config?: { Entrypoint?: string[]; Cmd?: string[] };
}

export function etcdTag(etcdVersion: string): string {
  return `${etcdVersion}-0`;
}

/** Asks kubeadm which tags it wants. For etcd, the lab's inputs name the version that Debian has. */
export async function imageTags(binaries: string, version: string, etcdVersion: string): Promise<ImageTags> {
  const listed = await run([join(binaries, "kubeadm"), "config", "images", "list", `--kubernetes-version=v${version}`]);
  const tagOf = (name: string): string => {
    const tag = new RegExp(`/${name}:(\\S+)`).exec(listed)?.[1];
    if (!tag) throw new Error(`kubeadm ${version} lists no ${name} image:\n${listed}`);
    return tag;
  };
  return { etcd: etcdTag(etcdVersion), coredns: tagOf("coredns"), pause: tagOf("pause") };
}

/** The images that are the same for every release. */
export async function packSharedImages(served: string, addons: string, etcdVersion: string): Promise<void> {
  const etcdTools = ["etcd", "etcdctl", "etcdutl"].map(
    (name) => [`/usr/local/bin/${name}`, `/usr/bin/${name}`] as const,
  );
  await packImages(served, [
    { name: BUSYBOX_IMAGE, config: { Cmd: ["sh"] } },
    { name: `registry.k8s.io/etcd:${etcdTag(etcdVersion)}`, files: await withLibraries(Object.fromEntries(etcdTools)) },
    { name: IMAGES.haproxy, files: await haproxyFiles() },
    {
      name: IMAGES.traefik,
      files: program(addons, "traefik"),
      config: { Entrypoint: ["traefik"] },
    },
  ]);
}

export async function packReleaseImages(
  served: string,
  release: { version: string; binaries: string; addons: string; tags: ImageTags },
): Promise<void> {
  const { version, binaries, addons, tags } = release;
  await packImages(served, [
    ...CONTROL_PLANE.map((name) => ({ name: `registry.k8s.io/${name}:v${version}`, files: program(binaries, name) })),
    {
      name: `registry.k8s.io/kube-proxy:v${version}`,
      files: { ...program(binaries, "kube-proxy"), ...(await proxyTools()) },
    },
    {
      name: `registry.k8s.io/coredns/coredns:${tags.coredns}`,
      files: { coredns: { from: join(addons, "coredns") }, "start-coredns": { script: COREDNS } },
      config: { Entrypoint: ["/start-coredns"] },
    },
    {
      name: `registry.k8s.io/pause:${tags.pause}`,
      files: { "usr/bin/catatonit": await debianFile("/usr/bin/catatonit"), pause: { script: PAUSE } },
      config: { Entrypoint: ["/pause"] },
    },
  ]);
}

function program(folder: string, name: string): Tree {
  return { [`usr/local/bin/${name}`]: { from: join(folder, name) } };
}

async function proxyTools(): Promise<Tree> {
  const extensions = "/usr/lib/x86_64-linux-gnu/xtables";
  const programs = ["/usr/sbin/xtables-nft-multi", "/usr/sbin/conntrack"];
  const tree: Tree = {
    ...(await withLibraries(Object.fromEntries(programs.map((path) => [path, path])))),
    ...(await treeOf(join(DEBIAN_ROOT, extensions), extensions)),
  };
  for (const tool of ["iptables", "ip6tables"]) {
    for (const verb of ["", "-save", "-restore"]) tree[`usr/sbin/${tool}${verb}`] = { link: "xtables-nft-multi" };
  }
  return tree;
}

/** The layer under every image: busybox, and the C library, whose loader conda-forge's programs need. */
async function baseFiles(): Promise<Tree> {
  const glibc: Tree = { "lib64/ld-linux-x86-64.so.2": await debianFile("/lib64/ld-linux-x86-64.so.2") };
  for (const name of ["libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "libresolv.so.2"]) {
    glibc[`lib/x86_64-linux-gnu/${name}`] = await debianFile(`/lib/x86_64-linux-gnu/${name}`);
  }
  const applets = (await run(["chroot", DEBIAN_ROOT, "busybox", "--list"])).split("\n");
  return {
    ...Object.fromEntries(applets.map((applet) => [`bin/${applet}`, { link: "busybox" }])),
    ...glibc,
    "bin/busybox": await debianFile("/usr/bin/busybox"),
    "etc/passwd": "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "etc/group": "root:x:0:\nnobody:x:65534:\n",
  };
}

export async function packImages(served: string, images: Image[]): Promise<void> {
  const storage = new RegistryStorage(served);
  const base = await storage.addLayer(await baseFiles());
  for (const { name, files, config } of images) {
    const layers = files ? [base, await storage.addLayer(files)] : [base];
    const description = {
      architecture: "amd64",
      os: "linux",
      config: { Env: ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"], ...config },
      rootfs: { type: "layers", diff_ids: layers.map((layer) => layer.digest) },
    };
    await storage.tag(name, await storage.addJson(description, MEDIA_TYPES.config), layers);
  }
}
