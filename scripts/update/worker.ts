/** A worker is updated in the same way as a master. */
export { default } from "./master.js";
