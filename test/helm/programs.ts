/** The real Helm releases that tests run. As a script, it fetches them: the lab's own network reaches no registry. */
import { fileURLToPath } from "node:url";
import { helmBinary } from "../../lab/content/binaries.js";

/** The folders of Helm 3 and Helm 4. */
export const helmFolders = async (): Promise<Record<3 | 4, string>> => ({
  3: await helmBinary("3.19.0"),
  4: await helmBinary("4.2.0"),
});

if (process.argv[1] === fileURLToPath(import.meta.url)) await helmFolders();
