import type { VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { request } from "../api/client.js";
import type { Session } from "../api/resources.js";
import { useAction } from "../api/use-action.js";
import { Heading } from "../components/layout.js";
import { Failure } from "../components/notice.js";
import { TextField } from "../components/field.js";

const HINT = "Made when kubewright serve first starts, or set with KUBEWRIGHT_ADMIN_PASSWORD.";

export function SignIn({ onSignedIn }: { onSignedIn: (session: Session) => void }): VNode {
  const action = useAction();
  useLayoutEffect(() => document.querySelector<HTMLElement>("[type=password]")?.focus(), []);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const credentials = Object.fromEntries(new FormData(event.currentTarget as HTMLFormElement));
    action.run(() => request<Session>("POST", "/session", credentials).then(onSignedIn));
  };
  return (
    <main class="sign-in">
      <p class="brand">
        <img src="/assets/icon.svg" alt="" width={34} height={34} />
        kubewright
      </p>
      <form class="card padded stack" method="post" onSubmit={submit}>
        <Heading title="Sign in" />
        <TextField label="User" name="username" defaultValue="admin" autocomplete="username" required />
        <TextField
          label="Password"
          hint={HINT}
          name="password"
          type="password"
          autocomplete="current-password"
          required
        />
        <Failure error={action.error} />
        <button class="button primary" disabled={action.busy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
