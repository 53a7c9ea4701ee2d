/** The one stream from the server. It says that something changed; each view then reads what it shows. */
import { useEffect, useState } from "preact/hooks";
import { API } from "./client.js";

const RECONNECT_MS = 1500;
const listeners = new Set<() => void>();

export function onChange(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function announceChange(): void {
  for (const listener of listeners) listener();
}

/** Keeps the stream open while the page is visible, and tells whether the server is reachable. */
export function useStream(): boolean {
  const [connected, setConnected] = useState(true);
  useEffect(() => {
    let source: EventSource | undefined;
    let timer: number | undefined;
    const close = () => {
      clearTimeout(timer);
      source?.close();
    };
    const connect = () => {
      close();
      // Browsers allow six connections to a server, so streams of hidden tabs would starve the visible one.
      if (document.hidden) return;
      source = new EventSource(`${API}/stream`);
      source.onmessage = () => {
        setConnected(true);
        announceChange();
      };
      source.onerror = () => {
        close();
        setConnected(false);
        // A stream does not say why it failed; an ordinary request finds out if the session has ended.
        announceChange();
        timer = setTimeout(connect, RECONNECT_MS);
      };
    };
    connect();
    document.addEventListener("visibilitychange", connect);
    return () => {
      close();
      document.removeEventListener("visibilitychange", connect);
    };
  }, []);
  return connected;
}

/** Runs `task` now and after every change: never twice at once, and never missing the last change. */
export function follow(task: (stopped: () => boolean) => Promise<void>): () => void {
  let running = false;
  let due = false;
  let stopped = false;
  const run = async () => {
    due = true;
    if (running) return;
    running = true;
    while (due && !stopped) {
      due = false;
      await task(() => stopped);
    }
    running = false;
  };
  const unsubscribe = onChange(() => void run());
  void run();
  return () => {
    stopped = true;
    unsubscribe();
  };
}
