import type { Plan, PlanOperation, PlanOperations } from "./plan.js";

/** The nodes, or at run time the instances, that SELF, SOURCE and TARGET stand for. */
export interface Roles {
  self?: string | undefined;
  source?: string | undefined;
  target?: string | undefined;
}

export interface PlacedOperation {
  /** `interface.operation`. */
  name: string;
  operation: PlanOperation;
  /** The node that it runs on. */
  node: string;
  roles: Roles;
}

/** Each implemented operation of the plan, once under each of its names. */
export function operationsOf(plan: Plan): PlacedOperation[] {
  const place = (operations: PlanOperations, node: string, roles: Roles): PlacedOperation[] =>
    Object.entries(operations).flatMap(([name, operation]) =>
      operation.operation ? [{ name, operation, node, roles }] : [],
    );
  return plan.nodes.flatMap(({ id, operations, relationships }) => [
    ...place(operations, id, { self: id }),
    ...relationships.flatMap((link) => [
      ...place(link.source_operations, id, { source: id, target: link.target_id }),
      ...place(link.target_operations, link.target_id, { source: id, target: link.target_id }),
    ]),
  ]);
}

/** Every value of the plan in which functions are evaluated. */
export function valuesOf(plan: Plan): { value: unknown; roles: Roles }[] {
  const { outputs, capabilities, labels, deployment_settings: settings, scaling_groups: groups } = plan;
  return [
    ...plan.nodes.flatMap(({ id, properties, capabilities: counts, relationships }) => [
      { value: [Object.values(properties), counts], roles: { self: id } },
      ...relationships.map((link) => ({
        value: Object.values(link.properties),
        roles: { self: id, source: id, target: link.target_id },
      })),
    ]),
    ...operationsOf(plan).map(({ operation, roles }) => ({ value: Object.values(operation.inputs), roles })),
    { value: [outputs, capabilities, labels, settings, groups].map(Object.values), roles: {} },
  ];
}
