import type { ComponentType, VNode } from "preact";
import { LocationProvider, Route, Router, useLocation } from "preact-iso/router";
import { useEffect, useRef, useState } from "preact/hooks";
import { hasRole, refreshSession, request, watchSession } from "./api/client.js";
import { onChange, useStream } from "./api/live.js";
import type { Session, User } from "./api/resources.js";
import { useAction } from "./api/use-action.js";
import { Badge } from "./components/badge.js";
import { Empty, Heading, HOME, type Link } from "./components/layout.js";
import { Failure } from "./components/notice.js";
import { dropDrafts } from "./forms/drafts.js";
import { ThemeButton } from "./theme.js";
import { DeploymentPage } from "./views/deployment/page.js";
import { Deployments } from "./views/deployments.js";
import { ExecutionPage } from "./views/execution/page.js";
import { ChooseBlueprint } from "./views/new/blueprint.js";
import { NewDeployment } from "./views/new/inputs.js";
import { Secrets } from "./views/secrets.js";
import { SignIn } from "./views/sign-in.js";
import { Account } from "./views/team/account.js";
import { Audit } from "./views/team/audit.js";
import { Users } from "./views/team/users.js";
import { Webhooks } from "./views/team/webhooks.js";

const ADMIN_VIEWS = { Secrets, Users, Webhooks, Audit };

export function App(): VNode | null {
  const [session, setSession] = useState<Session>();
  useEffect(() => {
    let name: string | undefined;
    watchSession((next) => {
      // What one user typed must not be left for the next.
      if (!next.user || (name !== undefined && name !== next.user.name)) dropDrafts();
      name = next.user?.name;
      setSession(next);
    });
    refreshSession().catch(() => setSession({ csrf_token: null, user: null, oidc: false }));
    return onChange(() => void refreshSession().catch(() => undefined));
  }, []);

  if (!session) return null;
  if (!session.user) return <SignIn oidc={session.oidc} />;
  return (
    <LocationProvider key={`${session.user.name} ${session.user.role}`}>
      <Shell user={session.user} />
    </LocationProvider>
  );
}

function Shell({ user }: { user: User }): VNode {
  const connected = useStream();
  const signOut = useAction();
  const main = useRef<HTMLElement>(null);
  const { path } = useLocation();
  const adminViews = Object.entries(ADMIN_VIEWS).map(([label, view]) => ({
    label,
    view,
    href: `/${label.toLowerCase()}`,
  }));
  const section = [...adminViews.map(({ href }) => href), "/account"].includes(path) ? path : "/";
  const link = ({ href, label }: Link) => (
    <a key={href} class="section" href={href} aria-current={href === section ? "true" : undefined}>
      {label}
    </a>
  );
  const forAdmin = <Props,>(view: ComponentType<Props>) => (hasRole("admin") ? view : NotAllowed);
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
          {link(HOME)}
          {hasRole("admin") && adminViews.map(link)}
        </nav>
        <span role="status">{!connected && <Badge tone="warn" label="Reconnecting" />}</span>
        <ThemeButton />
        {link({ href: "/account", label: user.name })}
        <button
          class="button quiet"
          onClick={() => signOut.run(() => request("DELETE", "/session").then(refreshSession))}
        >
          Sign out
        </button>
      </header>
      <main id="main" ref={main} tabIndex={-1}>
        <Failure error={signOut.error} />
        <Router onRouteChange={keepFocus}>
          <Route path="/" component={Deployments} />
          <Route path="/new" component={forAdmin(ChooseBlueprint)} />
          <Route path="/new/:blueprint" component={forAdmin(NewDeployment)} />
          <Route path="/deployments/:id/:tab?/:workflow?" component={DeploymentPage} />
          <Route path="/executions/:id" component={ExecutionPage} />
          <Route path="/account" component={Account} user={user} />
          {adminViews.map(({ href, view }) => (
            <Route key={href} path={href} component={forAdmin(view)} />
          ))}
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

function NotAllowed(): VNode {
  return (
    <>
      <Heading title="Not allowed" trail={[HOME]} />
      <Empty text="This page needs the role admin." />
    </>
  );
}
