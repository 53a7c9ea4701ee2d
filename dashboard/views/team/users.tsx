import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { request, ROLES, url } from "../../api/client.js";
import type { User } from "../../api/resources.js";
import { useList } from "../../api/use-resource.js";
import { DeleteButton, FormDialog } from "../../components/dialog.js";
import { SelectField, TextField } from "../../components/field.js";
import { Icon } from "../../components/icon.js";
import { Empty, Heading } from "../../components/layout.js";
import { actionsColumn, ListCard, type Column } from "../../components/table.js";

const ROLES_HINT =
  "A viewer sees. An operator also runs workflows. An admin may do everything, and so has root on every cluster.";

export function Users(): VNode {
  const users = useList<User>("/accounts");
  const [editing, setEditing] = useState<{ user?: User }>();
  const columns: Column<User>[] = [
    { name: "Name", cell: ({ name }) => <strong>{name}</strong> },
    { name: "Role", width: "18%", cell: ({ role }) => role },
    {
      name: "Signs in with",
      width: "22%",
      cell: ({ sign_in }) => (sign_in === "oidc" ? "single sign-on" : "a password"),
    },
    actionsColumn("180px", (user) => (
      <>
        {user.sign_in === "password" && (
          <button class="button small" aria-label={`Change ${user.name}`} onClick={() => setEditing({ user })}>
            Change
          </button>
        )}
        {user.name !== "admin" && (
          <DeleteButton name={user.name} onDelete={() => request("DELETE", url`/accounts/${user.name}`)}>
            <p>
              Their sessions and API tokens end at once.
              {user.sign_in === "oidc" && " They can sign in again while the identity provider gives them a role."}
            </p>
          </DeleteButton>
        )}
      </>
    )),
  ];
  return (
    <>
      <Heading title="Users">
        <button class="button primary" onClick={() => setEditing({})}>
          <Icon name="plus" /> New user
        </button>
      </Heading>
      <ListCard
        label="Users"
        list={users}
        columns={columns}
        rowKey={({ name }) => name}
        empty={<Empty text="There are no users." />}
      />
      {editing && <EditUser user={editing.user} onClose={() => setEditing(undefined)} />}
    </>
  );
}

function EditUser({ user, onClose }: { user?: User; onClose: () => void }): VNode {
  const [name, setName] = useState(user?.name ?? "");
  const [role, setRole] = useState<string>(user?.role ?? "viewer");
  const [password, setPassword] = useState("");
  const save = () =>
    request(user ? "PATCH" : "PUT", url`/accounts/${name.trim()}`, { role, password: password || undefined });
  return (
    <FormDialog title={user ? `Change ${user.name}` : "New user"} verb="Save" onSubmit={save} onClose={onClose}>
      {!user && <TextField label="Name" onText={setName} required />}
      <SelectField
        label="Role"
        hint={ROLES_HINT}
        value={role}
        options={user?.name === "admin" ? ["admin"] : ROLES}
        onText={setRole}
      />
      <TextField
        label="Password"
        hint={`At least 12 characters.${user ? " Leave it empty to keep the present one." : ""}`}
        type="password"
        autocomplete="new-password"
        onText={setPassword}
        required={!user}
      />
    </FormDialog>
  );
}
