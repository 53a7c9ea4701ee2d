import { KubewrightError } from "../../plugin/errors.js";

/** Each role may do all that the ones before it may. */
export const ROLES = ["viewer", "operator", "admin"] as const;
export type Role = (typeof ROLES)[number];

/** Who made a request. */
export interface Caller {
  name: string;
  role: Role;
  /** The name of the API token, if one was used. */
  token?: string;
}

declare module "fastify" {
  interface FastifyContextConfig {
    /** The least role that may use the route. The server refuses to start if a route has none. */
    role?: Role | "anyone";
    /** Whether a use goes into the audit record. By default, all but GET and HEAD do. */
    audit?: boolean;
  }
  interface FastifyRequest {
    caller?: Caller;
    /** What the audit record says of this request, beyond its route. It must hold no credential. */
    detail?: string;
  }
}

export const ANYONE = { config: { role: "anyone" } } as const;
export const VIEWER = { config: { role: "viewer" } } as const;
export const OPERATOR = { config: { role: "operator" } } as const;
export const ADMIN = { config: { role: "admin" } } as const;
/** For a route that hands out a credential. */
export const ADMIN_AUDITED = { config: { role: "admin", audit: true } } as const;

export function covers(role: Role, needed: Role): boolean {
  return ROLES.indexOf(role) >= ROLES.indexOf(needed);
}

export function callerOf({ caller }: { caller?: Caller }): Caller {
  if (caller) return caller;
  throw new KubewrightError({ code: "unauthorized", message: "Nobody is signed in." });
}

export function requireRole({ name, role }: Caller, needed: Role, what = "This"): void {
  if (covers(role, needed)) return;
  const message = `${what} needs the role ${needed}, and ${name} has the role ${role}.`;
  throw new KubewrightError({ code: "forbidden", message, advice: "Ask an admin." });
}
