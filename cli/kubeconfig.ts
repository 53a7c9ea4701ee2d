import { dump, load } from "js-yaml";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { KubewrightError } from "../plugin/errors.js";

const entries = z.array(z.looseObject({ name: z.string() })).nullish();
const kubeconfigSchema = z.looseObject({ clusters: entries, users: entries, contexts: entries });
type Kubeconfig = z.infer<typeof kubeconfigSchema>;

function parse(text: string, source: string): Kubeconfig {
  try {
    return kubeconfigSchema.parse(load(text) ?? {});
  } catch {
    // The parser's own message quotes the file, which holds keys.
    const advice = "Repair it or move it away; it was not changed.";
    throw new KubewrightError({ code: "kubeconfig-invalid", message: `${source} is not a valid kubeconfig.`, advice });
  }
}

/**
 * Adds a cluster, a user and a context, all under one name. Entries of that name are replaced only if they are for
 * the same certificate authority; otherwise the name gets a number. The current context is set only if there is none.
 */
export function mergeKubeconfig(
  existing: string,
  added: string,
  wanted: string,
  file: string,
): { text: string; context: string } {
  const [base, ours] = [parse(existing, file), parse(added, "The cluster's kubeconfig")];
  const [cluster, user] = [ours.clusters?.[0], ours.users?.[0]];
  const authority = (entry?: Record<string, unknown>): unknown =>
    (entry?.cluster as Record<string, unknown> | undefined)?.["certificate-authority-data"];
  const isUsable = (name: string): boolean => {
    const [oldCluster, oldUser, oldContext] = [base.clusters, base.users, base.contexts].map((list) =>
      list?.find((each) => each.name === name),
    );
    if (!oldCluster && !oldUser && !oldContext) return true;
    const { cluster: of, user: as } = (oldContext?.context ?? {}) as Record<string, unknown>;
    return of === name && as === name && isDeepStrictEqual(authority(oldCluster), authority(cluster));
  };
  let name = wanted;
  for (let n = 2; !isUsable(name); n++) name = `${wanted}-${n}`;

  const put = (list: Kubeconfig["users"], entry?: object): object[] => [
    ...(list ?? []).filter((each) => each.name !== name),
    { ...entry, name },
  ];
  const oldContext = base.contexts?.find((each) => each.name === name)?.context as object | undefined;
  const merged = {
    apiVersion: "v1",
    kind: "Config",
    ...base,
    clusters: put(base.clusters, cluster),
    users: put(base.users, user),
    contexts: put(base.contexts, { context: { ...oldContext, cluster: name, user: name } }),
    "current-context": base["current-context"] || name,
  };
  return { text: dump(merged, { lineWidth: -1, noRefs: true }), context: name };
}
