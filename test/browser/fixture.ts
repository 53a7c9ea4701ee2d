import { after, afterEach, before, beforeEach } from "mocha";
import assert from "node:assert/strict";
import type { Browser, Page } from "playwright-core";
import { launch, signIn } from "./chromium.js";
import { PASSWORD, Server } from "./server.js";

export interface Fixture {
  server: Server;
  otherOrigins: string[];
  /** Opens a path in a browser context of its own, signed out. */
  visit: (path: string) => Promise<Page>;
  /** The same, and signs in. */
  open: (path: string, user?: string) => Promise<Page>;
}

/** One server for the suite. A test also fails on any script error, policy violation or request to another origin. */
export function useFixture(): Fixture {
  let browser: Browser;
  let complaints: string[];
  const fixture: Fixture = {
    server: undefined as unknown as Server,
    otherOrigins: [],
    async visit(path) {
      const page = await browser.newPage({
        baseURL: fixture.server.url,
        viewport: { width: 1280, height: 900 },
        reducedMotion: "reduce",
      });
      page.setDefaultTimeout(Number(process.env.BROWSER_TIMEOUT_MS ?? 120_000));
      page.on("pageerror", (error) => complaints.push(error.stack ?? error.message));
      page.on(
        "console",
        (message) => /Content.Security.Policy|Trusted/.test(message.text()) && complaints.push(message.text()),
      );
      page.on(
        "request",
        (request) =>
          [fixture.server.url, ...fixture.otherOrigins].some((url) => request.url().includes(url)) ||
          complaints.push(request.url()),
      );
      await page.goto(path);
      return page;
    },
    async open(path, user) {
      const page = await fixture.visit(path);
      await signIn(page, PASSWORD, user);
      return page;
    },
  };
  before(async () => {
    fixture.server = new Server();
    // The server must find no SSH keys, configuration or agent of whoever runs the tests.
    fixture.server.environment = { HOME: fixture.server.home, SSH_AUTH_SOCK: "" };
    await fixture.server.start();
    await fixture.server.uploadStandIn();
    browser = await launch();
  });
  beforeEach(() => void (complaints = []));
  afterEach(async () => {
    for (const context of browser.contexts()) await context.close();
    assert.deepEqual(complaints, []);
  });
  after(async () => {
    await browser?.close();
    await fixture.server.remove();
  });
  return fixture;
}
