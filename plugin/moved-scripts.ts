/** Where the scripts of released versions are now. Cloudify keeps a deployment's plan as it was, with the old paths. */
const MOVED: Record<string, string> = {
  "cluster/adopt": "adopt/cluster",
  "cluster/backup": "backup/cluster",
  "cluster/count_members": "adopt/count_members",
  "cluster/heal": "heal/cluster",
  "cluster/issue_kubeconfig": "access/issue_kubeconfig",
  "cluster/kubeconfig": "access/kubeconfig",
  "cluster/logs": "access/logs",
  "cluster/maintain": "maintain/cluster",
  "cluster/restore": "restore/cluster",
  "cluster/trust": "access/trust",
  "cluster/tunnel": "access/tunnel",
  "cluster/update": "update/cluster",
  "cluster/upgrade": "upgrade/cluster",
  "host/heal": "heal/host",
  "host/restore": "restore/host",
  "host/update": "update/host",
  "master/restore": "restore/master",
  "master/update": "update/master",
  "network/update": "update/network",
  "node/heal": "heal/node",
  "node/maintain": "maintain/node",
  "node/upgrade": "upgrade/node",
  "ready/heal": "heal/ready",
  "worker/restore": "restore/worker",
  "worker/update": "update/worker",
};

/** Today's path of one of the package's scripts. */
export function currentScript(path: string): string {
  const moved = MOVED[/^scripts\/(.+\/.+)\.ts$/.exec(path)?.[1] ?? ""];
  return moved === undefined ? path : `scripts/${moved}.ts`;
}
