import { createLogUpdate } from "log-update";

export interface Progress {
  update(name: string, received: number, total: number | undefined): void;
  finish(name: string, size: number): void;
}

const WIDTH = 20;
const REDRAW_MS = 100;

export function megabytes(bytes: number): string {
  return `${(bytes / 1e6).toFixed(1)} MB`;
}

/** On a terminal, a bar for each download that is under way. Anywhere, a line for each that has finished. */
export function progressOn(stream: NodeJS.WriteStream): Progress {
  const draw = createLogUpdate(stream, { showCursor: true });
  const bars = new Map<string, string>();
  let drawnAt = 0;
  return {
    update(name, received, total) {
      if (!stream.isTTY) return;
      const filled = total ? Math.min(WIDTH, Math.floor((WIDTH * received) / total)) : 0;
      bars.set(name, `[${"#".repeat(filled).padEnd(WIDTH)}] ${megabytes(received).padStart(9)}  ${name}`);
      if (Date.now() - drawnAt < REDRAW_MS) return;
      drawnAt = Date.now();
      draw([...bars.values()].join("\n"));
    },
    finish(name, size) {
      bars.delete(name);
      if (stream.isTTY) draw.clear();
      stream.write(`${megabytes(size).padStart(9)}  ${name}\n`);
    },
  };
}
