/** Resolves `derived_from` for data types, node types and relationship types. */
import { asTyped, takesText } from "./as-typed.js";
import { constraintFault, MANAGER_CONSTRAINTS } from "./constraints.js";
import type { Blueprint, Interfaces, TypeDeclaration } from "./document.js";
import type { Findings } from "./findings.js";
import { LIMITS } from "./limits.js";
import type { DataType, Definition, Definitions } from "./plan.js";
import { BUILT_IN_TYPES, conform, type Typing } from "./typing.js";
import { isMapping, mapValues, own, suggest } from "./values.js";
import { checkSize } from "./yaml.js";

export interface ResolvedType {
  hierarchy: string[];
  properties: Definitions;
  interfaces: Interfaces;
  source_interfaces: Interfaces;
  target_interfaces: Interfaces;
}

const NOTHING: ResolvedType = {
  hierarchy: [],
  properties: {},
  interfaces: {},
  source_interfaces: {},
  target_interfaces: {},
};

type Section = "data_types" | "node_types" | "relationships";

export class Types {
  readonly typing: Typing;
  private readonly resolved = new Map<string, ResolvedType | "resolving">();

  constructor(
    private readonly blueprint: Blueprint,
    private readonly findings: Findings,
  ) {
    const dataTypes: Record<string, DataType> = {};
    this.typing = { dataTypes, complain: (at, message) => findings.error(at, message) };
    for (const section of ["data_types", "node_types", "relationships"] as const) {
      for (const name of Object.keys(blueprint[section])) this.find(section, name);
    }
  }

  find(section: Section, name: string, depth = 0): ResolvedType | undefined {
    const declaration = own(this.blueprint[section], name);
    if (!declaration) return undefined;
    const key = `${section} ${name}`;
    const known = this.resolved.get(key);
    if (known === "resolving" || depth > LIMITS.depth) {
      const fault = known ? "is defined in terms of itself" : `rests on more than ${LIMITS.depth} other types`;
      this.findings.error([declaration], `The type ${name} ${fault}.`);
      return NOTHING;
    }
    if (known) return known;
    this.resolved.set(key, "resolving");
    const type = this.derive(section, name, declaration, depth + 1);
    this.resolved.set(key, type);
    if (section === "data_types") {
      checkSize(type.properties, this.findings.place([declaration]));
      this.typing.dataTypes[name] = { ...declaration, properties: type.properties };
    }
    return type;
  }

  unknown(section: Section, name: string): string {
    return `There is no type ${name} in ${section}.${suggest(name, Object.keys(this.blueprint[section]))}`;
  }

  /** Checks definitions, and completes their defaults from their data types and from the definitions they replace. */
  define(definitions: Definitions, replaced: Definitions = {}, depth = 0): Definitions {
    return mapValues(definitions, (definition, name) => {
      this.check(definition, name, depth);
      const isData = own(this.typing.dataTypes, definition.type ?? "") !== undefined;
      const value = definition.default ?? (isData && definition.required !== false ? {} : undefined);
      if (value === undefined) return definition;
      const parent = own(replaced, name);
      const base = { ...definition, default: parent?.type === definition.type ? parent?.default : undefined };
      const subject = { name: `The default of ${name}`, at: [definition, "default"] as const };
      // An empty default commonly stands for "not set", and is not held to the constraints.
      if (value === "") delete base.constraints;
      const completed = conform(value, base, subject, { ...this.typing, partial: true });
      const isEmpty = definition.default === undefined && isMapping(completed) && Object.keys(completed).length === 0;
      return isEmpty ? definition : { ...definition, default: completed };
    });
  }

  private check(definition: Definition, name: string, depth: number): void {
    for (const key of ["type", "item_type"] as const) {
      const type = definition[key];
      if (type === undefined || BUILT_IN_TYPES.includes(type) || this.find("data_types", type, depth)) continue;
      const hint = suggest(type, [...BUILT_IN_TYPES, ...Object.keys(this.blueprint.data_types)]);
      this.findings.error([definition, key], `${name} has the unknown type ${type}.${hint}`);
    }
    for (const constraint of definition.constraints ?? []) {
      const fault = constraintFault(constraint);
      if (fault) this.findings.error([constraint], fault);
      for (const kind of MANAGER_CONSTRAINTS.filter((each) => each in constraint)) {
        this.findings.warn([constraint], `The constraint ${kind} of ${name} is checked only by a Cloudify Manager.`);
      }
    }
  }

  private derive(section: Section, name: string, declaration: TypeDeclaration, depth: number): ResolvedType {
    const { derived_from: parentName } = declaration;
    const found = parentName === undefined ? NOTHING : this.find(section, parentName, depth);
    if (!found) this.findings.error([declaration, "derived_from"], this.unknown(section, parentName ?? ""));
    const parent = found ?? NOTHING;
    for (const definition of Object.values(declaration.properties ?? {})) {
      if ("default" in definition && takesText(parent.hierarchy, definition))
        definition.default = asTyped(definition, "default");
    }
    const inherit = (key: "interfaces" | "source_interfaces" | "target_interfaces"): Interfaces => {
      const declared = declaration[key] ?? {};
      this.checkOperationInputs(declared);
      // Between types an operation is replaced whole: not even its inputs are inherited.
      return { ...parent[key], ...mapValues(declared, (each, title) => ({ ...own(parent[key], title), ...each })) };
    };
    return {
      hierarchy: [...parent.hierarchy, name],
      properties: { ...parent.properties, ...this.define(declaration.properties ?? {}, parent.properties, depth) },
      interfaces: inherit("interfaces"),
      source_interfaces: inherit("source_interfaces"),
      target_interfaces: inherit("target_interfaces"),
    };
  }

  private checkOperationInputs(interfaces: Interfaces): void {
    for (const operation of Object.values(interfaces).flatMap((each) => Object.values(each))) {
      const inputs = typeof operation === "string" ? {} : (operation.inputs ?? {});
      for (const [name, input] of Object.entries(inputs)) {
        if (input === null || (isMapping(input) && Object.keys(input).every((key) => INPUT_KEYS.has(key)))) continue;
        this.findings.error([inputs, name], `In a type, an input is declared, not set. Write ${name}: {default: ...}.`);
      }
    }
  }
}

const INPUT_KEYS = new Set(["type", "item_type", "description", "default", "required", "constraints", "display_label"]);
