/**
 * The layers of the source, from the top down. A folder imports only from lines below its own, so no two folders can
 * import each other. Type imports count, and a subfolder is a folder of its own.
 */
const FRONTS = [
  ["bench", "tools"],
  ["bin", "."],
  ["cli"],
  ["cli/inventory"],
  ["server"],
  ["server/routes"],
  ["server/auth", "server/auto-heal"],
  ["server/monitoring"],
  ["server/http"],
];
const ENGINE = [
  ["orchestrator/manager"],
  ["orchestrator/inputs"],
  ["orchestrator/workflows"],
  ["orchestrator/store"],
  ["orchestrator/dsl"],
];
const BRIDGE = [["bridge"], ["bridge/secrets"]];
const LAB = [["lab"], ["lab/hosts"], ["lab/content"], ["lab/system"]];
const SCRIPTS = [["scripts", "scripts/[^/]+"]];
const PLUGIN = [
  ["plugin/access", "plugin/adopt", "plugin/blueprint", "plugin/upkeep"],
  ["plugin/update"],
  ["plugin/health"],
  ["plugin/restore"],
  ["plugin/verify"],
  ["plugin/lifecycle"],
  ["plugin/backup"],
  ["plugin/addons"],
  ["plugin/kubeadm"],
  ["plugin/hardening"],
  ["plugin/networks"],
  ["plugin/endpoints"],
  ["plugin/kinds"],
  ["plugin/kubernetes/applied"],
  ["plugin/helm"],
  ["plugin/kubernetes"],
  ["plugin/secrets"],
  ["plugin/cluster"],
  ["plugin/host"],
  ["plugin/host/checks"],
  ["plugin/host/packages"],
  ["plugin/host/runtime"],
  ["plugin/host/system"],
  ["plugin/bundle"],
  ["plugin/ssh"],
  ["plugin/settings"],
  ["plugin/async"],
];
const CONTRACT = [["plugin"]];
const DASHBOARD = [
  ["dashboard"],
  ["dashboard/views/[^/]+"],
  ["dashboard/views"],
  ["dashboard/forms"],
  ["dashboard/components"],
  ["dashboard/api", "dashboard/styles"],
];

/** Each tree, followed by all that it may import from. */
const TREES = [
  [FRONTS, ENGINE, BRIDGE, LAB, PLUGIN, CONTRACT],
  [ENGINE, CONTRACT],
  [BRIDGE, PLUGIN, CONTRACT],
  [LAB, PLUGIN, CONTRACT],
  [SCRIPTS, PLUGIN, CONTRACT],
  [PLUGIN, CONTRACT],
  [CONTRACT],
  [DASHBOARD, CONTRACT],
];

const filesIn = (folder) => (folder === "." ? "^[^/]+$" : `^${folder}/[^/]+$`);

export default {
  allowed: [
    { from: { path: "^(.+)/[^/]+$" }, to: { path: "^$1/[^/]+$" } },
    // The page shares the types of the REST resources with the engine, and none of its code.
    { from: { path: "^dashboard/api/" }, to: { path: "^orchestrator/", dependencyTypes: ["type-only"] } },
    ...TREES.flatMap(([tree, ...below]) =>
      tree.map((line, index) => ({
        from: { path: line.map(filesIn) },
        to: { path: ["^$", ...[...tree.slice(index + 1), ...below.flat()].flat().map(filesIn)] },
      })),
    ),
  ],
  allowedSeverity: "error",
  options: {
    tsPreCompilationDeps: true,
    includeOnly: "^(bench|bin|bridge|cli|dashboard|lab|orchestrator|plugin|scripts|server|tools)/|^index\\.ts$",
  },
};
