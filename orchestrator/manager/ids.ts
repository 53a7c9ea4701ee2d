import { KubewrightError } from "../../plugin/errors.js";

/** Ids end up in file names, URLs and commands that we print. */
export function checkNewId(kind: "blueprint" | "deployment", id: string, isTaken: boolean): void {
  if (!/^[A-Za-z0-9][\w.-]{0,127}$/.test(id)) {
    const advice = "Use up to 128 letters, digits, dots, dashes and underscores, and start with a letter or digit.";
    throw new KubewrightError({ code: "bad-id", message: `"${id}" cannot name a ${kind}.`, advice });
  }
  if (isTaken) {
    const advice = `Choose another name, or delete it with \`kubewright ${kind}s delete ${id}\`.`;
    throw new KubewrightError({ code: "already-exists", message: `The ${kind} "${id}" already exists.`, advice });
  }
}
