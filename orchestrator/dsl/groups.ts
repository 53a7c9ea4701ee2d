/** Makes scaling groups of the groups that a scaling policy targets. */
import { containersOf } from "./nodes.js";
import type { Site } from "./operations.js";
import type { Plan, PlanNode } from "./plan.js";
import { scalableProperties } from "./scaling.js";
import { own, suggest } from "./values.js";

const SCALING = "cloudify.policies.scaling";

export function planScalingGroups(nodes: PlanNode[], site: Site): Plan["scaling_groups"] {
  const { blueprint, findings } = site;
  const { groups, node_templates: templates } = blueprint;
  for (const [name, group] of Object.entries(groups)) {
    if (own(templates, name)) findings.error([group], `${name} is the name of both a group and a node. Rename one.`);
    group.members.forEach((member, index) => {
      if (own(templates, member) ?? own(groups, member)) return;
      const hint = suggest(member, Object.keys({ ...templates, ...groups }));
      findings.error([group.members, index], `There is no node or group ${member}.${hint}`);
    });
  }

  const scaling: Plan["scaling_groups"] = {};
  for (const policy of Object.values(blueprint.policies)) {
    if (policy.type !== SCALING) findings.error([policy, "type"], `The only type of policy is ${SCALING}.`);
    policy.targets.forEach((name, index) => {
      const at = [policy.targets, index] as const;
      const group = own(groups, name);
      if (!group) return findings.error(at, `There is no group ${name}.${suggest(name, Object.keys(groups))}`);
      if (own(scaling, name)) return findings.error(at, `The group ${name} has two scaling policies. Remove one.`);
      const complain = (fault: string): void => findings.error([policy, "properties"], fault);
      scaling[name] = {
        members: [...new Set(group.members)],
        properties: scalableProperties(policy.properties ?? {}, name, complain),
      };
    });
  }
  arrange(scaling, new Map(nodes.map((node) => [node.id, node])), site);
  return scaling;
}

/** Checks that groups nest, and drops the members that come along with a node that contains them. */
function arrange(scaling: Plan["scaling_groups"], nodes: Map<string, PlanNode>, { blueprint, findings }: Site): void {
  const complain = (group: string, fault: string): void => findings.error([blueprint.groups[group], "members"], fault);
  const parents = new Map<string, string>();
  for (const [name, { members }] of Object.entries(scaling)) {
    for (const member of members) {
      const rival = parents.get(member);
      if (rival) complain(name, `${member} is in the scaling groups ${rival} and ${name}. It can be in only one.`);
      parents.set(member, name);
    }
  }
  const groupsAround = (member: string): Set<string> => {
    const around = new Set<string>();
    for (let group = parents.get(member); group && !around.has(group); group = parents.get(group)) around.add(group);
    return around;
  };
  for (const [name, group] of Object.entries(scaling)) {
    if (groupsAround(name).has(name)) complain(name, `The group ${name} is a member of itself.`);
    group.members = group.members.filter(
      (member) => !containersOf(member, nodes).some((container) => groupsAround(container).has(name)),
    );
    const homes = new Set(group.members.filter((id) => nodes.has(id)).map((id) => containersOf(id, nodes)[0]));
    if (homes.size > 1) {
      complain(name, `The members of ${name} are not contained in the same node. Add their containers to the group.`);
    }
  }
}
