export type { Context, Operation } from "./plugin/context.js";
export { KubewrightError, Retry } from "./plugin/errors.js";
export { type JoinCommand, parseJoinCommand } from "./plugin/kubeadm/join-command.js";
