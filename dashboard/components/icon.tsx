import type { VNode } from "preact";

const PATHS = {
  alert: "M12 3 2 20h20zM12 10v4M12 17v.01",
  backup: "M4 4h16v5H4zM6 9v11h12V9M10 13h4",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  heal: "M3 12h4l3-7 4 14 3-7h4",
  info: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 11v5M12 8v.01",
  moon: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10",
  play: "M7 4v16l13-8z",
  plus: "M12 5v14M5 12h14",
  scale: "M14 4h6v6M10 20H4v-6M20 4l-6 6M4 20l6-6",
  sun: "M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1 1M18 18l1 1M5 19l1-1M18 6l1-1",
  upgrade: "M12 20V5M6 11l6-6 6 6",
  verify: "M4 13l5 5L20 7",
};

export function Icon({ name }: { name: keyof typeof PATHS }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
