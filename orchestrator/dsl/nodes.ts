/** Turns node templates into the nodes of a plan. */
import { asTyped, takesText } from "./as-typed.js";
import type { NodeTemplate, RelationshipTemplate } from "./document.js";
import { planOperations, type Site } from "./operations.js";
import type { PlanNode, PlanRelationship } from "./plan.js";
import { scalableProperties } from "./scaling.js";
import type { Types } from "./types.js";
import { conformAll } from "./typing.js";
import { own, suggest } from "./values.js";

export const COMPUTE = "cloudify.nodes.Compute";
const CONTAINED_IN = "cloudify.relationships.contained_in";

export function planNodes(types: Types, site: Site): PlanNode[] {
  const nodes = Object.entries(site.blueprint.node_templates).flatMap(
    ([id, template]) => planNode(id, template, types, site) ?? [],
  );
  if (Object.keys(site.blueprint.node_templates).length === 0) {
    site.findings.error([undefined], "The blueprint has no node_templates.");
  }
  const byId = new Map(nodes.map((node) => [node.id, node]));
  checkCycles(byId, site);
  for (const node of nodes) {
    const host = [node.id, ...containersOf(node.id, byId)].find((id) => byId.get(id)?.type_hierarchy.includes(COMPUTE));
    if (host !== undefined) node.host_id = host;
  }
  return nodes;
}

/** The nodes that contain this one, from the inside out. */
export function containersOf(id: string, nodes: ReadonlyMap<string, PlanNode>): string[] {
  const containers = new Set<string>();
  for (let inner = id; ;) {
    const outer = nodes.get(inner)?.relationships.find((link) => link.type_hierarchy.includes(CONTAINED_IN))?.target_id;
    if (outer === undefined || containers.has(outer)) return [...containers];
    containers.add((inner = outer));
  }
}

function planNode(id: string, template: NodeTemplate, types: Types, site: Site): PlanNode | undefined {
  const { findings } = site;
  const relationships = (template.relationships ?? []).flatMap((link) => planRelationship(id, link, types, site) ?? []);
  if (relationships.filter((link) => link.type_hierarchy.includes(CONTAINED_IN)).length > 1) {
    findings.error([template, "relationships"], `${id} is contained in more than one node. Keep one contained_in.`);
  }
  const type = types.find("node_types", template.type);
  if (!type) {
    findings.error([template, "type"], types.unknown("node_types", template.type));
    return undefined;
  }
  if (template.instances && template.capabilities) {
    findings.error([template, "instances"], `${id} has both instances and capabilities.scalable. Remove instances.`);
  }
  const counts = template.capabilities?.scalable?.properties ?? { default_instances: template.instances?.deploy };
  const at = [template, "type"] as const;
  const properties = template.properties ?? {};
  for (const name of Object.keys(properties)) {
    if (takesText(type.hierarchy, own(type.properties, name))) properties[name] = asTyped(properties, name);
  }
  return {
    id,
    name: id,
    type: template.type,
    type_hierarchy: type.hierarchy,
    properties: conformAll(properties, type.properties, { name: id, at }, types.typing),
    operations: planOperations(type.interfaces, template.interfaces ?? {}, at, site),
    relationships,
    capabilities: { scalable: { properties: scalableProperties(counts, id, (fault) => findings.error(at, fault)) } },
  };
}

function planRelationship(
  source: string,
  link: RelationshipTemplate,
  types: Types,
  site: Site,
): PlanRelationship | undefined {
  const { findings, blueprint } = site;
  if (!own(blueprint.node_templates, link.target)) {
    const hint = suggest(link.target, Object.keys(blueprint.node_templates));
    findings.error([link, "target"], `There is no node ${link.target}.${hint}`);
  }
  const type = types.find("relationships", link.type);
  if (!type) {
    findings.error([link, "type"], types.unknown("relationships", link.type));
    return undefined;
  }
  const subject = { name: `${source} -> ${link.target}`, at: [link] as const };
  const properties = conformAll(link.properties ?? {}, type.properties, subject, types.typing);
  const connection = properties.connection_type;
  if (typeof connection === "string" && connection !== "all_to_all" && connection !== "all_to_one") {
    findings.error([link, "properties"], "connection_type must be all_to_all or all_to_one.");
  }
  return {
    type: link.type,
    type_hierarchy: type.hierarchy,
    target_id: link.target,
    properties,
    source_operations: planOperations(type.source_interfaces, link.source_interfaces ?? {}, [link], site),
    target_operations: planOperations(type.target_interfaces, link.target_interfaces ?? {}, [link], site),
  };
}

/** Depth first, with a stack of its own: a chain of nodes can be longer than the call stack. */
function checkCycles(nodes: ReadonlyMap<string, PlanNode>, { blueprint, findings }: Site): void {
  const state = new Map<string, "open" | "done">();
  for (const first of nodes.keys()) {
    const path = state.has(first) ? [] : [{ id: first, next: 0 }];
    for (let step = path.at(-1); step; step = path.at(-1)) {
      state.set(step.id, "open");
      const target = nodes.get(step.id)?.relationships[step.next++]?.target_id;
      if (target === undefined) {
        state.set(step.id, "done");
        path.pop();
      } else if (state.get(target) === "open") {
        const ids = path.map(({ id }) => id);
        const cycle = [...ids.slice(ids.indexOf(target)), target].join(" -> ");
        findings.error([blueprint.node_templates[step.id], "relationships"], `Relationships form a cycle: ${cycle}.`);
      } else if (!state.has(target)) {
        path.push({ id: target, next: 0 });
      }
    }
  }
}
