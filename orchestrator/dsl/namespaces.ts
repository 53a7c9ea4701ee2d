/** An import written `name--path` has `name--` put before all that it defines, and before its references to that. */
import { forEachCall, NODE_FUNCTIONS } from "./calls.js";
import type { Document, TypeDeclaration } from "./document.js";
import type { Definitions, Values } from "./plan.js";

const PREFIXED = [
  "inputs",
  "data_types",
  "node_types",
  "relationships",
  "node_templates",
  "workflows",
  "groups",
  "policies",
  "outputs",
  "capabilities",
] as const;

/** Edits in place, so that every value keeps its file and line. The base types keep their names. */
export function applyNamespace(imported: Document[], namespace: string): void {
  const documents = imported.filter((document) => !document.metadata?.cloudify_types);
  const renamer = (...sections: (typeof PREFIXED)[number][]): ((holder: object, key: string | number) => void) => {
    const defined = new Set(documents.flatMap((each) => sections.flatMap((name) => Object.keys(each[name] ?? {}))));
    return (holder, key) => {
      const name = (holder as Values)[key];
      if (typeof name === "string" && defined.has(name)) (holder as Values)[key] = `${namespace}--${name}`;
    };
  };
  const input = renamer("inputs");
  const dataType = renamer("data_types");
  const nodeType = renamer("node_types");
  const relationship = renamer("relationships");
  const member = renamer("node_templates", "groups");
  const retype = (definitions: Definitions | undefined): void => {
    for (const definition of Object.values(definitions ?? {})) {
      dataType(definition, "type");
      dataType(definition, "item_type");
    }
  };

  for (const document of documents) {
    retype(document.inputs);
    for (const [types, rename] of [
      [document.data_types, dataType],
      [document.node_types, nodeType],
      [document.relationships, relationship],
    ] as const) {
      for (const type of Object.values<Pick<TypeDeclaration, "derived_from" | "properties">>(types ?? {})) {
        rename(type, "derived_from");
        retype(type.properties);
      }
    }
    for (const workflow of Object.values(document.workflows ?? {})) {
      if (typeof workflow !== "string") retype(workflow.parameters);
    }
    for (const node of Object.values(document.node_templates ?? {})) {
      nodeType(node, "type");
      for (const link of node.relationships ?? []) {
        relationship(link, "type");
        member(link, "target");
      }
    }
    for (const { members } of Object.values(document.groups ?? {})) members.forEach((_, at) => member(members, at));
    for (const { targets } of Object.values(document.policies ?? {})) targets.forEach((_, at) => member(targets, at));
    forEachCall(document, ({ name, args }, holder) => {
      const rename = name === "get_input" ? input : NODE_FUNCTIONS.has(name) ? member : undefined;
      if (Array.isArray(args)) rename?.(args, 0);
      else rename?.(holder, name);
    });
    for (const section of PREFIXED) {
      const table: Values = document[section] ?? {};
      for (const [name, entry] of Object.entries(table)) {
        delete table[name];
        table[`${namespace}--${name}`] = entry;
      }
    }
  }
}
