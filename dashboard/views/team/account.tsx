import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { enterSession, hasRole, request, ROLES, url } from "../../api/client.js";
import type { Session, User } from "../../api/resources.js";
import { useList } from "../../api/use-resource.js";
import { Badge } from "../../components/badge.js";
import { DeleteButton, Dialog, FormDialog } from "../../components/dialog.js";
import { SelectField, TextField } from "../../components/field.js";
import { Icon } from "../../components/icon.js";
import { Empty, Heading } from "../../components/layout.js";
import { actionsColumn, ListCard, type Column } from "../../components/table.js";

interface Token {
  id: string;
  name: string;
  user: string;
  role: string;
  expires_at: string;
}

const NONE = "A token lets a program, such as Prometheus or a pipeline, use the API without your password.";
const COLUMNS: Column<Token>[] = [
  { name: "Token", cell: ({ name }) => <strong>{name}</strong> },
  { name: "User", width: "22%", cell: ({ user }) => user },
  { name: "Role", width: "14%", cell: ({ role }) => role },
  { name: "Expires", width: "18%", cell: ({ expires_at }) => expires_at.slice(0, 10) },
  actionsColumn("100px", ({ id, name }) => (
    <DeleteButton name={name} verb="Revoke" onDelete={() => request("DELETE", url`/api-tokens/${id}`)}>
      <p>Whatever uses this token is refused from now on.</p>
    </DeleteButton>
  )),
];

export function Account({ user }: { user: User }): VNode {
  const tokens = useList<Token>("/api-tokens");
  const [open, setOpen] = useState<"password" | "token">();
  const [value, setValue] = useState<string>();
  const close = () => setOpen(undefined);
  return (
    <>
      <Heading title={user.name} badge={<Badge tone="idle" label={user.role} />}>
        {user.sign_in === "password" && (
          <button class="button" onClick={() => setOpen("password")}>
            Change the password
          </button>
        )}
        <button class="button primary" onClick={() => setOpen("token")}>
          <Icon name="plus" /> New API token
        </button>
      </Heading>
      <ListCard
        label="API tokens"
        list={tokens}
        columns={COLUMNS}
        rowKey={({ id }) => id}
        empty={<Empty title="No API tokens" text={NONE} />}
      />
      {open === "password" && <ChangePassword onClose={close} />}
      {open === "token" && <NewToken user={user} onCreated={setValue} onClose={close} />}
      {value && (
        <Dialog title="Your new token" onClose={() => setValue(undefined)}>
          <p>Copy it now. It is not shown again.</p>
          <pre class="block">{value}</pre>
        </Dialog>
      )}
    </>
  );
}

function NewToken({
  user,
  onCreated,
  onClose,
}: {
  user: User;
  onCreated: (value: string) => void;
  onClose: () => void;
}): VNode {
  const longest = user.sign_in === "oidc" ? 7 : 365;
  const [name, setName] = useState("");
  const [role, setRole] = useState("viewer");
  const [days, setDays] = useState(String(Math.min(30, longest)));
  const create = async () =>
    onCreated((await request<{ value: string }>("POST", "/api-tokens", { name, role, days: Number(days) })).value);
  return (
    <FormDialog title="New API token" verb="Create" onSubmit={create} onClose={onClose}>
      <TextField label="Name" hint="What it is for." onText={setName} required />
      <SelectField label="Role" value={role} options={ROLES.filter(hasRole)} onText={setRole} />
      <TextField
        label="Days"
        hint={`How long it lasts: at most ${longest}.`}
        inputMode="numeric"
        value={days}
        onText={setDays}
        required
      />
    </FormDialog>
  );
}

function ChangePassword({ onClose }: { onClose: () => void }): VNode {
  const [current, setCurrent] = useState("");
  const [password, setPassword] = useState("");
  const save = () => request<Session>("PUT", "/session/password", { current, password }).then(enterSession);
  return (
    <FormDialog title="Change the password" verb="Save" onSubmit={save} onClose={onClose}>
      <TextField
        label="Present password"
        type="password"
        autocomplete="current-password"
        onText={setCurrent}
        required
      />
      <TextField
        label="New password"
        hint="At least 12 characters. Your other sessions end."
        type="password"
        autocomplete="new-password"
        onText={setPassword}
        required
      />
    </FormDialog>
  );
}
