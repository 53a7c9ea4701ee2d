import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { SESSION_SECONDS, Sessions } from "../../server/auth/sessions.js";
import { Users } from "../../server/auth/users.js";
import { createHash, scryptSync } from "node:crypto";

function setUp() {
  const stored = new Map<string, unknown>();
  const clock = { now: 0 };
  const settings = {
    get: (key: string) => stored.get(key),
    set: (key: string, value: unknown) => void stored.set(key, value),
    delete: (key: string) => void stored.delete(key),
    keys: (prefix: string) => [...stored.keys()].filter((key) => key.startsWith(prefix)),
  };
  const users = new Users(settings);
  return { stored, clock, users, sessions: new Sessions(settings, users, () => clock.now), admin: users.get("admin") };
}

describe("dashboard sessions", () => {
  it("stores nothing that could sign in", () => {
    const { stored, sessions, admin } = setUp();
    const token = sessions.open(admin);
    assert.equal(sessions.userOf(token)?.name, "admin");
    assert.equal(JSON.stringify([...stored]).includes(token), false);
  });

  it("accepts the password and the sessions that the first release stored", async () => {
    const { stored, users, sessions } = setUp();
    const salt = Buffer.alloc(16, 7);
    const hash = scryptSync("short", salt, 32, { N: 2 ** 15, r: 8, p: 3, maxmem: 2 ** 26 });
    stored.set("serve/password", { version: 1, salt: salt.toString("base64"), hash: hash.toString("base64") });
    const key = `serve/session/${createHash("sha256").update("token").digest("hex")}`;
    stored.set(key, { version: 1, expires: 1000, password: salt.toString("base64") });
    assert.equal((await users.verify("admin", "short"))?.role, "admin");
    assert.equal(sessions.userOf("token")?.role, "admin");
  });

  it("expires, and is cleared away by the next sign-in", () => {
    const { stored, clock, sessions, admin } = setUp();
    const token = sessions.open(admin);
    clock.now = SESSION_SECONDS * 1000;
    assert.equal(sessions.userOf(token), undefined);
    sessions.open(admin);
    assert.equal(stored.size, 1);
  });
});
