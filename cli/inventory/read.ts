/** Tells which tool's file it is, and reads it. */
import { isKubewrightError } from "../../plugin/errors.js";
import { isMapping } from "../../plugin/settings/kubeadm-documents.js";
import { loadDocument, readIni, readYamlGroups, SECTION } from "./ansible-files.js";
import { badInventory, type Chosen, type Inventory, mappingOr, type Values } from "./inventory.js";
import { fromGroups } from "./kubespray.js";
import { fromOutputs, isTerraformOutput } from "./terraform.js";

const isIni = (text: string): boolean =>
  !/^\s*\{/.test(text) && text.split("\n").some((line) => SECTION.test(line.trim())) && !/^[\w-]+:(\s|$)/m.test(text);

function isYamlInventory(document: unknown): document is Values {
  const groups = Object.values(mappingOr(document));
  const isGroup = (body: unknown): boolean =>
    isMapping(body) && Object.keys(body).every((key) => ["hosts", "children", "vars"].includes(key));
  return (
    groups.some((body) => isGroup(body) && Object.keys(mappingOr(body)).length > 0) &&
    groups.every((body) => body === null || isGroup(body))
  );
}

/** What the text is, if it is something that `init --from` reads. */
export function inventoryKind(text: string): "an Ansible inventory" | "the output of terraform" | undefined {
  if (isIni(text)) return "an Ansible inventory";
  try {
    const document = loadDocument(text, "");
    if (isTerraformOutput(document)) return "the output of terraform";
    return isYamlInventory(document) ? "an Ansible inventory" : undefined;
  } catch (error) {
    if (isKubewrightError(error)) return undefined;
    throw error;
  }
}

export function readInventory(text: string, file: string, chosen: Chosen = {}): Inventory {
  if (isIni(text)) return fromGroups(readIni(text, file), file, chosen);
  const document = loadDocument(text, file);
  if (isTerraformOutput(document)) return fromOutputs(document, file, chosen);
  if (isYamlInventory(document) || isMapping(mappingOr(document).all))
    return fromGroups(readYamlGroups(mappingOr(document), file), file, chosen);
  throw badInventory(
    `${file} is neither an Ansible inventory with groups nor the output of \`terraform output -json\`.`,
    "Give kubespray's inventory.ini or hosts.yaml, or all of terraform's outputs, with no name after -json.",
  );
}
