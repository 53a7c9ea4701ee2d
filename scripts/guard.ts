import type { Context } from "../plugin/context.js";
import { Retry } from "../plugin/errors.js";

/**
 * Keeps a reinstall from wiping a machine. Cloudify's heal ignores errors here, but not a retry that has run out.
 * An update gets through only to remove a node that its blueprint no longer has.
 */
export default function guard({ workflow, parameters, instance }: Context): Promise<void> {
  const removal =
    workflow === "uninstall" || workflow === "scale" || (workflow === "update" && parameters.skip_reinstall === true);
  const refusal = `Refusing to reinstall ${instance.id}: that would destroy its data. Use heal without a reinstall.`;
  return removal ? Promise.resolve() : Promise.reject(new Retry(refusal, 0));
}
