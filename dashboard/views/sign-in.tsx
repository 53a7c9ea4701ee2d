import type { VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { API, enterSession, request, url } from "../api/client.js";
import type { Session } from "../api/resources.js";
import { useAction } from "../api/use-action.js";
import { Heading } from "../components/layout.js";
import { Explanation, Failure, Notice } from "../components/notice.js";
import { TextField } from "../components/field.js";

const HINT = "The password of admin is shown when the server first starts.";
const OIDC_FAILURES = new Map([
  ["no-role", "None of your groups has a role here.\nAsk an admin to add you to one."],
  [
    "failed",
    "The identity provider did not confirm who you are.\nTry again. If that fails too, the server's log has the cause.",
  ],
]);

export function SignIn({ oidc }: { oidc: boolean }): VNode {
  const action = useAction();
  useLayoutEffect(() => document.querySelector<HTMLElement>("[type=password]")?.focus(), []);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const credentials = Object.fromEntries(new FormData(event.currentTarget as HTMLFormElement));
    action.run(() => request<Session>("POST", "/session", credentials).then(enterSession));
  };
  const failure = OIDC_FAILURES.get(new URLSearchParams(location.search).get("sign-in") ?? "");
  const here = failure ? "/" : location.pathname + location.search;
  return (
    <main class="sign-in">
      <p class="brand">
        <img src="/assets/icon.svg" alt="" width={34} height={34} />
        kubewright
      </p>
      <form class="card padded stack" method="post" onSubmit={submit}>
        <Heading title="Sign in" />
        {failure && (
          <Notice tone="bad">
            <Explanation text={failure} />
          </Notice>
        )}
        {oidc && (
          <a class="button" href={API + url`/oidc/start?to=${here}`} target="_top">
            Use single sign-on
          </a>
        )}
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
