/** Whether an operation may destroy anything. Cloudify goes on after a guard that has crashed, so each operation checks. */
import type { Context } from "../context.js";
import { KubewrightError } from "../errors.js";

type Caller = Pick<Context, "workflow" | "instance">;

/** Both engines run the removals of an update as a scale. Every other workflow removes only to reinstall. */
const REMOVING_WORKFLOWS = ["uninstall", "scale"];
/** These run `stop` alone, which `start` undoes. */
const PAUSING_WORKFLOWS = ["stop", "restart", "execute_operation"];

export function isRemoval({ workflow }: Caller): boolean {
  return REMOVING_WORKFLOWS.includes(workflow);
}

export function reinstallRefusal({ instance }: Caller): KubewrightError {
  return new KubewrightError({
    code: "reinstall-refused",
    message: `Refusing to reinstall ${instance.id}: that would destroy its data.`,
    advice: "Mend the failure that came before this one, then run `kubewright heal`.",
  });
}

/** When Cloudify resumes an install, it stops or deletes an instance before it repeats the start or the create. */
function isBeforeRepeat({ workflow, instance }: Caller): boolean {
  return ["install", "scale", "update"].includes(workflow) && ["creating", "starting"].includes(instance.state);
}

/** Every `delete` calls this. It returns false if there is nothing to do, and throws if this workflow must not remove. */
export function mayRemove(ctx: Caller): boolean {
  if (isBeforeRepeat(ctx)) return false;
  if (!isRemoval(ctx)) throw reinstallRefusal(ctx);
  return true;
}

/** Every `stop` calls this, with the same outcomes as `mayRemove`. */
export function mayStop(ctx: Caller): boolean {
  return PAUSING_WORKFLOWS.includes(ctx.workflow) || mayRemove(ctx);
}
