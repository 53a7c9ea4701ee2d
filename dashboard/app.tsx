import type { VNode } from "preact";
import { LocationProvider, Route, Router, useLocation } from "preact-iso/router";
import { useEffect, useRef, useState } from "preact/hooks";
import { get, openSession, request } from "./api/client.js";
import { useStream } from "./api/live.js";
import type { Session } from "./api/resources.js";
import { useAction } from "./api/use-action.js";
import { Badge } from "./components/badge.js";
import { Empty, Heading, HOME } from "./components/layout.js";
import { Failure } from "./components/notice.js";
import { ThemeButton } from "./theme.js";
import { DeploymentPage } from "./views/deployment/page.js";
import { Deployments } from "./views/deployments.js";
import { ExecutionPage } from "./views/execution/page.js";
import { ChooseBlueprint } from "./views/new/blueprint.js";
import { NewDeployment } from "./views/new/inputs.js";
import { Secrets } from "./views/secrets.js";
import { SignIn } from "./views/sign-in.js";

export function App(): VNode | null {
  const [signedIn, setSignedIn] = useState<boolean>();
  const enter = ({ csrf_token }: Session) => {
    openSession(csrf_token ?? "", () => setSignedIn(false));
    setSignedIn(csrf_token !== null);
  };
  useEffect(() => {
    get<Session>("/session").then(enter, () => setSignedIn(false));
  }, []);

  if (signedIn === undefined) return null;
  if (!signedIn) return <SignIn onSignedIn={enter} />;
  return (
    <LocationProvider>
      <Shell onSignedOut={() => setSignedIn(false)} />
    </LocationProvider>
  );
}

function Shell({ onSignedOut }: { onSignedOut: () => void }): VNode {
  const connected = useStream();
  const signOut = useAction();
  const main = useRef<HTMLElement>(null);
  const inSecrets = useLocation().path === "/secrets";
  // The link that led to a view is usually gone with the old one, which would send the keyboard back to the top.
  const keepFocus = () => document.activeElement === document.body && main.current?.focus({ preventScroll: true });
  return (
    <>
      <header class="top">
        <a class="skip" href="#main">
          Skip to the content
        </a>
        <a class="brand" href="/">
          <img src="/assets/icon.svg" alt="" width={24} height={24} />
          kubewright
        </a>
        <nav aria-label="Main">
          <a href="/" aria-current={inSecrets ? undefined : "true"}>
            Deployments
          </a>
          <a href="/secrets" aria-current={inSecrets ? "true" : undefined}>
            Secrets
          </a>
        </nav>
        <span role="status">{!connected && <Badge tone="warn" label="Reconnecting" />}</span>
        <ThemeButton />
        <button class="button quiet" onClick={() => signOut.run(() => request("DELETE", "/session").then(onSignedOut))}>
          Sign out
        </button>
      </header>
      <main id="main" ref={main} tabIndex={-1}>
        <Failure error={signOut.error} />
        <Router onRouteChange={keepFocus}>
          <Route path="/" component={Deployments} />
          <Route path="/new" component={ChooseBlueprint} />
          <Route path="/new/:blueprint" component={NewDeployment} />
          <Route path="/deployments/:id/:tab?/:workflow?" component={DeploymentPage} />
          <Route path="/executions/:id" component={ExecutionPage} />
          <Route path="/secrets" component={Secrets} />
          <Route default component={NotFound} />
        </Router>
      </main>
    </>
  );
}

function NotFound(): VNode {
  return (
    <>
      <Heading title="Page not found" trail={[HOME]} />
      <Empty text="There is no page at this address." />
    </>
  );
}
