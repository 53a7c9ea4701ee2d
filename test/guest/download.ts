/** Fills the cache before the test enters the lab's network, which has no uplink. */
import { guestPackages } from "./packages.js";

await guestPackages();
