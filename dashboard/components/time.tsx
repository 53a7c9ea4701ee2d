import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

export function duration(milliseconds: number): string {
  const exact = Math.max(0, milliseconds) / 1000;
  if (exact < 9.95) return `${exact.toFixed(1)} s`;
  const seconds = Math.round(exact);
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

export function age(seconds: number): string {
  if (seconds < 60) return "just now";
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86400)} days ago`;
}

/** The time, renewed at an interval for as long as one is given. */
export function useNow(interval: number | undefined): number {
  const [, tick] = useState(0);
  useEffect(() => {
    if (interval === undefined) return;
    const timer = setInterval(() => tick(Date.now()), interval);
    return () => clearInterval(timer);
  }, [interval]);
  return Date.now();
}

export function Ago({ time }: { time: string }): VNode {
  const now = useNow(20_000);
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {age((now - Date.parse(time)) / 1000)}
    </time>
  );
}
