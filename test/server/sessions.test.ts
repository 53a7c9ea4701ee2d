import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { SESSION_SECONDS, Sessions } from "../../server/auth/sessions.js";

function setUp() {
  const stored = new Map<string, unknown>();
  const clock = { now: 0 };
  const settings = {
    get: (key: string) => stored.get(key),
    set: (key: string, value: unknown) => void stored.set(key, value),
    delete: (key: string) => void stored.delete(key),
    keys: (prefix: string) => [...stored.keys()].filter((key) => key.startsWith(prefix)),
  };
  return { stored, clock, sessions: new Sessions(settings, { generation: "first" }, () => clock.now) };
}

describe("dashboard sessions", () => {
  it("stores nothing that could sign in", () => {
    const { stored, sessions } = setUp();
    const token = sessions.open();
    assert.equal(sessions.isOpen(token), true);
    assert.equal(JSON.stringify([...stored]).includes(token), false);
  });

  it("expires, and is cleared away by the next sign-in", () => {
    const { stored, clock, sessions } = setUp();
    const token = sessions.open();
    clock.now = SESSION_SECONDS * 1000;
    assert.equal(sessions.isOpen(token), false);
    sessions.open();
    assert.equal(stored.size, 1);
  });
});
