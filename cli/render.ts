import { join } from "node:path";
import { parseBlueprint } from "../orchestrator/dsl/parse.js";
import { blueprintFor, shippedLayout } from "../plugin/blueprint/for-inputs.js";
import { packageRoot } from "../plugin/home.js";
import type { Session } from "./session.js";

export async function render(session: Session, name = "cluster"): Promise<void> {
  const file = `${name.replace(/^(\.\/)?blueprints\/|\.yaml$/g, "")}.yaml`;
  shippedLayout(file);
  const inputs = session.inputs(await parseBlueprint(join(packageRoot(), "blueprints", file)));
  const blueprint = blueprintFor(inputs, file);
  session.result({ blueprint }, () => blueprint);
}
