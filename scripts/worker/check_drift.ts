/** A worker is compared in the same way as a master. */
export { default } from "../master/check_drift.js";
