import type { Flags } from "../../orchestrator/cli/options.js";
import { Session } from "../../orchestrator/cli/session.js";
import type { Fixture } from "../engine/fixture.js";

/** A silent command on the fixture's manager, whose standard input is empty. */
export function sessionOn({ manager }: Fixture, flags: Flags = {}): Session {
  const session = Object.defineProperty(new Session(flags), "manager", { value: manager });
  return Object.assign(session, { say() {}, result() {}, ask: async () => undefined });
}
