import type { VNode } from "preact";
import { useLocation } from "preact-iso/router";
import { request, url } from "../../api/client.js";
import type { Blueprint, ShippedBlueprint } from "../../api/resources.js";
import { useAction } from "../../api/use-action.js";
import { useList } from "../../api/use-resource.js";
import { DeleteButton } from "../../components/dialog.js";
import { Card, Heading, HOME } from "../../components/layout.js";
import { Failure, Pending, Submit } from "../../components/notice.js";
import { TextField } from "../../components/field.js";

/** The blueprint that most users want comes first. */
const USUAL = "cluster";
const FILE_HINT = "One YAML file, or a .tar.gz or .zip archive of a folder with its imports and scripts.";
const MAIN_HINT = "For an archive: the blueprint's name within the folder.";

export function ChooseBlueprint(): VNode {
  const { route } = useLocation();
  const shipped = useList<ShippedBlueprint>("/shipped-blueprints");
  const stored = useList<Blueprint>("/blueprints?_include=id,description&_sort=id");
  const pick = useAction();
  const upload = useAction();
  const proceed = ({ id }: Blueprint) => route(url`/new/${id}`);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const fields = new FormData(event.currentTarget as HTMLFormElement);
    const file = fields.get("file") as File;
    const path = url`/blueprint-uploads?filename=${file.name}&main=${(fields.get("main") as string).trim()}`;
    upload.run(() => request<Blueprint>("POST", path, file).then(proceed));
  };

  const choose = (name: string) =>
    pick.run(() => request<Blueprint>("POST", url`/shipped-blueprints/${name}`).then(proceed));

  if (!shipped.data || !stored.data) return <Pending on={[shipped, stored]} />;
  return (
    <>
      <Heading title="New deployment" trail={[HOME]} />
      <Failure error={pick.error} />
      <Card title="Shipped blueprints">
        <ul class="choices">
          {shipped.data
            .toSorted((a, b) => Number(b.name === USUAL) - Number(a.name === USUAL))
            .map(({ name, description }) => (
              <li key={name}>
                <button class="choice" onClick={() => choose(name)}>
                  <strong>{name}</strong>
                  <span>{description}</span>
                </button>
              </li>
            ))}
        </ul>
      </Card>
      {stored.data.length > 0 && (
        <Card title="Blueprints on this server">
          <ul class="choices">
            {stored.data.map(({ id, description }) => (
              <li key={id}>
                <a class="choice" href={url`/new/${id}`}>
                  <strong>{id}</strong>
                  <span>{description}</span>
                </a>
                <DeleteButton name={id} onDelete={() => request("DELETE", url`/blueprints/${id}`)}>
                  <p>The stored copy is removed. A blueprint that a deployment uses cannot be deleted.</p>
                </DeleteButton>
              </li>
            ))}
          </ul>
        </Card>
      )}
      <Card title="Your own blueprint">
        <form class="padded fields" onSubmit={submit}>
          <TextField label="Blueprint file" hint={FILE_HINT} type="file" name="file" required />
          <TextField label="Main file" hint={MAIN_HINT} name="main" placeholder="blueprint.yaml" />
          <Submit action={upload}>
            <button class="button primary">Upload</button>
          </Submit>
        </form>
      </Card>
    </>
  );
}
