/** A blueprint file as it is written, once shape.ts has passed it. */
import type { AvailabilityRules, Definitions, Output, Values } from "./plan.js";

export interface OperationFields {
  implementation?: string;
  /** Definitions in a type, values in a template. */
  inputs?: Values;
  executor?: string;
  max_retries?: number;
  retry_interval?: number;
  timeout?: number;
  timeout_recoverable?: boolean;
}

export type Interfaces = Record<string, Record<string, string | OperationFields>>;

export interface TypeDeclaration {
  derived_from?: string;
  description?: string;
  properties?: Definitions;
  interfaces?: Interfaces;
  source_interfaces?: Interfaces;
  target_interfaces?: Interfaces;
}

export interface RelationshipTemplate {
  type: string;
  target: string;
  properties?: Values;
  source_interfaces?: Interfaces;
  target_interfaces?: Interfaces;
}

export interface NodeTemplate {
  type: string;
  properties?: Values;
  interfaces?: Interfaces;
  relationships?: RelationshipTemplate[];
  instances?: { deploy: number };
  capabilities?: { scalable?: { properties?: Values } };
}

export interface WorkflowDeclaration {
  mapping: string;
  description?: string;
  parameters?: Definitions;
  is_cascading?: boolean;
  availability_rules?: AvailabilityRules;
}

/** The sections that imports add to. */
export interface Sections {
  inputs: Definitions;
  plugins: Record<string, { executor: string; package_name?: string }>;
  data_types: Record<string, TypeDeclaration>;
  node_types: Record<string, TypeDeclaration>;
  relationships: Record<string, TypeDeclaration>;
  node_templates: Record<string, NodeTemplate>;
  workflows: Record<string, string | WorkflowDeclaration>;
  groups: Record<string, { members: string[]; policies?: Values }>;
  policies: Record<string, { type: string; targets: string[]; properties?: Values }>;
  policy_types: Values;
  policy_triggers: Values;
  outputs: Record<string, Output>;
  capabilities: Record<string, Output>;
  labels: Record<string, { values: unknown[] }>;
  blueprint_labels: Record<string, { values: unknown[] }>;
  deployment_settings: Values;
  resource_tags: Values;
  upload_resources: Values;
}

export interface Document extends Partial<Sections> {
  tosca_definitions_version?: string;
  description?: string;
  metadata?: Values;
  imports?: string[];
}

export type Blueprint = Document & Sections;

export function emptySections(): Sections {
  return {
    inputs: {},
    plugins: {},
    data_types: {},
    node_types: {},
    relationships: {},
    node_templates: {},
    workflows: {},
    groups: {},
    policies: {},
    policy_types: {},
    policy_triggers: {},
    outputs: {},
    capabilities: {},
    labels: {},
    blueprint_labels: {},
    deployment_settings: {},
    resource_tags: {},
    upload_resources: {},
  };
}
