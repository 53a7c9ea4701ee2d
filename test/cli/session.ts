import type { Flags } from "../../cli/options.js";
import { Session } from "../../cli/session.js";
import type { Fixture } from "../engine/fixture.js";

/** A silent command on the fixture's manager, at a terminal where the user types `answer`. */
export function sessionOn({ manager }: Fixture, flags: Flags = {}, answer?: string): Session {
  const session = Object.defineProperties(new Session(flags), {
    manager: { value: manager },
    hasTerminal: { value: answer !== undefined },
  });
  return Object.assign(session, { say() {}, result() {}, ask: async () => answer });
}
