/** Lays out the topology: a box for each node, or for a host and the nodes on it, with a tile for each machine. */
import { Graph, layout, type EdgeLabel, type GraphLabel, type NodeLabel } from "@dagrejs/dagre";
import type { Instance, MachineStatus, Node, StatusReport } from "../../api/resources.js";
import type { Condition, Tone } from "../../components/badge.js";
import { instanceCondition, machineCondition } from "../conditions.js";
import { addressOf } from "./view.js";

export interface Source {
  nodes: Node[];
  instances: Instance[];
  report?: StatusReport;
  /** Whether an execution is under way. */
  running: boolean;
}

export interface Tile extends Condition {
  id: string;
  name: string;
}

export interface Box {
  id: string;
  title: string;
  kind: string;
  tone: Tone;
  tiles: Tile[];
  /** Too many tiles to name: each is a small square. */
  dense: boolean;
  width: number;
  height: number;
}

export interface Picture {
  width: number;
  height: number;
  boxes: (Box & { x: number; y: number })[];
  edges: { x: number; y: number }[][];
}

export const SIZE = { header: 50, padding: 10, row: 26, square: 11, squaresPerRow: 20 };
const NAMED_TILES = 6;
const WORST_FIRST: Tone[] = ["bad", "warn", "busy", "idle", "good"];

function worst<T extends { tone: Tone }>(items: T[]): T | undefined {
  return items.toSorted((a, b) => WORST_FIRST.indexOf(a.tone) - WORST_FIRST.indexOf(b.tone))[0];
}

/** While the engine is changing a machine, its tile shows that state instead of the last report's. */
function tileOf(host: Instance, hosted: Instance[], machine: MachineStatus | undefined, running: boolean): Tile {
  const recorded = worst(hosted.map(({ state }) => instanceCondition(state, running))) ?? instanceCondition(host.state);
  const reported = machine && machineCondition(machine);
  const condition = reported && (recorded.tone === "good" || reported.tone === "bad") ? reported : recorded;
  return { id: host.id, name: addressOf(host) ?? host.id, ...condition };
}

function boxesOf({ nodes, instances, report, running }: Source): Box[] {
  const machines = new Map(report?.machines.map((machine) => [machine.hostInstance, machine]));
  const hosted = new Map<string, Instance[]>();
  for (const instance of instances) {
    const host = instance.host_id ?? instance.id;
    hosted.set(host, [...(hosted.get(host) ?? []), instance]);
  }
  const typeOf = ({ type }: Node) => type.split(".").at(-1) ?? type;
  return nodes
    .filter(({ id, host_id }) => (host_id ?? id) === id)
    .map((node) => {
      const contained = nodes.filter(({ id, host_id }) => host_id === node.id && id !== node.id);
      const all = instances
        .filter(({ node_id }) => node_id === node.id)
        .map((host) => tileOf(host, hosted.get(host.id) ?? [], machines.get(host.id), running));
      const tiles = node.host_id || all.length > 1 ? all : [];
      const dense = tiles.length > NAMED_TILES;
      const body = dense ? Math.ceil(tiles.length / SIZE.squaresPerRow) * SIZE.square : tiles.length * SIZE.row;
      const roles = contained.length > 0 ? `${contained.map(typeOf).join(", ")} on ${typeOf(node)}` : typeOf(node);
      const isOff = node.properties.enabled === false;
      return {
        id: node.id,
        title: contained[0]?.id ?? node.id,
        kind: isOff ? "Off" : all.length === 1 ? roles : `${all.length} × ${roles}`,
        tone: isOff ? "idle" : (worst(all)?.tone ?? "idle"),
        tiles,
        dense,
        width: dense ? SIZE.squaresPerRow * SIZE.square + 2 * SIZE.padding : node.host_id ? 176 : 124,
        height: SIZE.header + (body > 0 ? body + SIZE.padding - 4 : 0),
      };
    });
}

/** Edges lead from a node to those that depend on it. An edge that a longer path implies is left out. */
function edgesOf(nodes: Node[]): [string, string][] {
  const boxOf = new Map(nodes.map(({ id, host_id }) => [id, host_id ?? id]));
  const needs = new Map<string, Set<string>>();
  for (const node of nodes) {
    const box = node.host_id ?? node.id;
    const targets = node.relationships
      .map(({ target_id }) => boxOf.get(target_id) ?? box)
      .filter((target) => target !== box);
    needs.set(box, new Set([...(needs.get(box) ?? []), ...targets]));
  }
  return [...needs].flatMap(([box, targets]) => {
    const implied = new Set([...targets].flatMap((target) => [...(needs.get(target) ?? [])]));
    for (const target of implied) for (const further of needs.get(target) ?? []) implied.add(further);
    return [...targets].filter((target) => !implied.has(target)).map((target): [string, string] => [target, box]);
  });
}

export function arrange(source: Source): Picture {
  const boxes = boxesOf(source);
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ rankdir: "LR", ranksep: 40, nodesep: 16, marginx: 20, marginy: 20 });
  for (const { id, width, height } of boxes) graph.setNode(id, { width, height });
  for (const [from, to] of edgesOf(source.nodes)) graph.setEdge(from, to, {});
  layout(graph);
  const side = (id: string, sign: number) => {
    const { x = 0, y = 0, width } = graph.node(id);
    return { x: x + (sign * width) / 2, y };
  };
  return {
    width: graph.graph().width ?? 0,
    height: graph.graph().height ?? 0,
    boxes: boxes.map((box) => ({ ...box, x: side(box.id, -1).x, y: side(box.id, -1).y - box.height / 2 })),
    // dagre's points next to the ends aim at the boxes' corners; only those that steer round other boxes are kept.
    edges: graph
      .edges()
      .map((edge) => [side(edge.v, 1), ...(graph.edge(edge).points ?? []).slice(2, -2), side(edge.w, -1)]),
  };
}
