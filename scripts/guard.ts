import { isRemoval, reinstallRefusal } from "../plugin/lifecycle/removal.js";
import type { Context } from "../plugin/context.js";
import { Retry } from "../plugin/errors.js";

/** Ends a reinstall before its first step. Cloudify's heal ignores an error here, but not a retry that has run out. */
export default function guard(ctx: Context): Promise<void> {
  return isRemoval(ctx) ? Promise.resolve() : Promise.reject(new Retry(reinstallRefusal(ctx).message, 0));
}
