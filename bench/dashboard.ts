/** How soon the dashboard is usable with 500 instances and 50,000 events, and how it scrolls. */
import { cpus, loadavg } from "node:os";
import type { Page } from "playwright-core";
import { launch, signIn } from "../test/browser/chromium.js";
import { PASSWORD, Server } from "../test/browser/server.js";

/** A Host and a Worker each, and five more instances for the rest of the cluster. */
const WORKERS = 248;
const LINES_PER_WORKER = 198;
const RUNS = 5;
const FRAMES = 180;

function percentile(values: number[], share: number): number {
  return Math.round(values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)] ?? NaN);
}

/** From the start of navigation to the first frame in which `selector` matches, by the page's own clock. */
async function timeToShow(page: Page, path: string, selector: string): Promise<string> {
  const times: number[] = [];
  for (let run = 0; run < RUNS; run++) {
    await page.goto(path, { waitUntil: "commit" });
    const frame = await page.evaluate<number>(`new Promise((done) => {
      const look = () => document.querySelector(${JSON.stringify(selector)}) ? done(performance.now()) : requestAnimationFrame(look);
      look();
    })`);
    times.push(frame);
  }
  return `median ${percentile(times, 0.5)} ms, slowest ${percentile(times, 1)} ms`;
}

/** The time between frames while a table scrolls by 60 pixels a frame. */
async function frameTimes(page: Page, table: string): Promise<string> {
  const gaps = await page.evaluate<number[]>(`(async () => {
    const table = document.querySelector('.table[aria-label="${table}"]');
    table.scrollIntoView();
    table.scrollTop = 0;
    const times = [];
    while (times.length < ${FRAMES}) {
      times.push(await new Promise(requestAnimationFrame));
      table.scrollTop += 60;
    }
    return times.slice(1).map((time, index) => time - times[index]);
  })()`);
  return `median ${percentile(gaps, 0.5)} ms a frame, 95th percentile ${percentile(gaps, 0.95)} ms`;
}

const server = new Server();
const browser = await launch();
try {
  await server.start();
  await server.uploadStandIn();
  const worker_hosts = Array.from({ length: WORKERS }, (_, index) => `198.51.100.${index + 1}`);
  const execution = await server.install("large", { worker_hosts, worker_count: WORKERS, log_lines: LINES_PER_WORKER });
  const count = async (path: string) =>
    (await server.api<{ metadata: { pagination: { total: number } } }>("GET", `${path}&_size=0`)).metadata.pagination
      .total;
  const events = await count(`/events?execution_id=${execution}`);
  console.log(`${await count("/node-instances?deployment_id=large")} instances, ${events} events`);
  console.log(
    `${cpus().length} x ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)}, Chromium ${browser.version()}`,
  );

  const page = await browser.newPage({ baseURL: server.url, viewport: { width: 1280, height: 900 } });
  await page.goto("/");
  await signIn(page, PASSWORD);
  const log = `/executions/${execution}?level=debug`;
  console.log(
    "deployment, topology and machines:",
    await timeToShow(page, "/deployments/large", "main:has(.topology):has(.facts) table"),
  );
  console.log("scrolling the machines:", await frameTimes(page, "Machines"));
  console.log("execution, first lines:", await timeToShow(page, log, ".log table"));
  console.log("execution, every event:", await timeToShow(page, log, `.log table[aria-rowcount="${events + 1}"]`));
  console.log("scrolling the log:", await frameTimes(page, "Log"));
} finally {
  await browser.close();
  await server.remove();
}
