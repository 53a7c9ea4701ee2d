import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { arrange, SIZE, type Box, type Picture, type Source, type Tile } from "./topology-layout.js";

export function Topology(source: Source): VNode {
  return useMemo(() => {
    const { width, height, boxes, edges } = arrange(source);
    const summary = boxes.map(({ title, kind }) => `${title}: ${kind}`).join("; ");
    return (
      <div class="canvas" role="group" aria-label="Diagram" tabIndex={0}>
        <svg
          class="topology"
          viewBox={`0 0 ${width} ${height}`}
          style={{ maxWidth: `${width}px`, minWidth: `${width * 0.75}px` }}
          role="img"
          aria-label={summary}
        >
          <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
            <path d="M0 0 8 4 0 8z" />
          </marker>
          {edges.map(curve).map((path) => (
            <path key={path} class="edge" d={path} marker-end="url(#arrow)" />
          ))}
          {boxes.map((box) => (
            <g key={box.id} data-tone={box.tone} transform={`translate(${box.x} ${box.y})`}>
              <title>{`${box.title}: ${box.kind}`}</title>
              <rect class="box" width={box.width} height={box.height} rx={9} />
              <circle class="dot" cx={16} cy={18} r={4} />
              <text class="name" x={27} y={22.5}>
                {fit(box.title, (box.width - 34) / 7.5)}
              </text>
              <text class="kind" x={12} y={40}>
                {fit(box.kind, (box.width - 18) / 6.2)}
              </text>
              {box.tiles.map((tile, index) => (
                <MachineTile key={tile.id} box={box} tile={tile} index={index} />
              ))}
            </g>
          ))}
        </svg>
      </div>
    );
  }, [source.nodes, source.instances, source.report, source.running]);
}

function MachineTile({ box, tile, index }: { box: Box; tile: Tile; index: number }): VNode {
  const { header, padding, row, square, squaresPerRow } = SIZE;
  const title = <title>{`${tile.name}: ${tile.label}`}</title>;
  if (box.dense) {
    const x = padding + 1 + (index % squaresPerRow) * square;
    const y = header + Math.floor(index / squaresPerRow) * square;
    return (
      <rect class="dot" data-tone={tile.tone} x={x} y={y} width={square - 2} height={square - 2} rx={2}>
        {title}
      </rect>
    );
  }
  return (
    <g data-tone={tile.tone} data-machine={tile.name} transform={`translate(${padding} ${header + index * row})`}>
      {title}
      <rect class="tile" width={box.width - 2 * padding} height={row - 4} rx={5} />
      <rect class="dot" x={7} y={7} width={8} height={8} rx={2} />
      <text x={22} y={15.5}>
        {fit(tile.name, (box.width - 46) / 7)}
      </text>
    </g>
  );
}

function curve(points: Picture["edges"][number]): string {
  return points
    .map(({ x, y }, index) => {
      const from = points[index - 1];
      return from ? `C${(from.x + x) / 2} ${from.y} ${(from.x + x) / 2 - 4} ${y} ${x} ${y}` : `M${x} ${y}`;
    })
    .join("");
}

/** SVG text has no overflow of its own. */
function fit(text: string, characters: number): string {
  return text.length > characters ? `${text.slice(0, characters - 1)}…` : text;
}
