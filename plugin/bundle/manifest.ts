/** A bundle is a plain tar file: manifest.json, then the members that it lists. */
import * as z from "zod";

export const MANIFEST_NAME = "manifest.json";
export const FORMAT = 1;
export const SOFTWARE = ["kubeadm", "kubelet", "kubectl", "runc", "containerd.tgz", "cni-plugins.tgz"] as const;

const memberSchema = z.object({
  name: z.string().regex(/^\w[\w.-]*$/),
  sha256: z.string().regex(/^[0-9a-f]{64}$/),
  size: z.number().int().nonnegative(),
  /** For an OCI archive: the full name that `ctr images import` gives its image. */
  image: z.string().optional(),
  /** For a chart from a repository or a registry: a digest of its address and version. */
  chart: z.string().optional(),
});

export const manifestSchema = z.object({
  format: z.literal(FORMAT),
  /** Of Kubernetes. No version here has a leading "v". */
  version: z.string(),
  /** As Go spells it: amd64, arm64, ppc64le or s390x. */
  arch: z.string(),
  containerdVersion: z.string(),
  runcVersion: z.string(),
  cniVersion: z.string(),
  members: z.array(memberSchema),
});

export type Member = z.output<typeof memberSchema>;
export type Manifest = z.output<typeof manifestSchema>;
