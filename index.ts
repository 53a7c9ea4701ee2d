import { KubewrightError as CodedError } from "./plugin/errors.js";

export type { Context, Operation } from "./plugin/context.js";
export { Retry } from "./plugin/errors.js";
export { type JoinCommand, parseJoinCommand } from "./plugin/kubeadm/join-command.js";

/** A user's script chooses its own codes. */
export const KubewrightError = CodedError<string>;
export type KubewrightError = CodedError<string>;
