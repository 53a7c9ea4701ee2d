export interface Reference {
  registry: string;
  repository: string;
  /** A digest or a tag. */
  target: string;
  /** As containerd looks it up for the kubelet. */
  name: string;
}

const PATTERN =
  /^(?:(localhost|[\w-]+(?:\.[\w-]+)+|[\w.-]+:\d+)\/)?([a-z0-9][a-z0-9._-]*(?:\/[a-z0-9][a-z0-9._-]*)*)(?::(\w[\w.-]*))?(?:@(sha256:[0-9a-f]{64}))?$/;

/** Completes a name as container runtimes do: `nginx` is docker.io/library/nginx:latest. */
export function parseReference(text: string): Reference | undefined {
  const [, registry = "docker.io", path, tag = "latest", digest] = PATTERN.exec(text) ?? [];
  if (!path) return undefined;
  const repository = registry === "docker.io" && !path.includes("/") ? `library/${path}` : path;
  const name = `${registry}/${repository}${digest ? `@${digest}` : `:${tag}`}`;
  return { registry, repository, target: digest ?? tag, name };
}
