/** Decides what is worth a webhook: events as they happen, and conditions when they begin and end. */
import * as z from "zod";
import type { Manager } from "../../orchestrator/manager/manager.js";
import type { Deployment, Event } from "../../orchestrator/store/resources.js";
import { messageOf } from "../../plugin/errors.js";
import type { StatusReport } from "../../plugin/report.js";
import type { Statuses } from "./statuses.js";
import type { Alert, Webhooks } from "./webhooks.js";

const CHECK_MS = 60_000;
const CERTIFICATE_DAYS = 30;
const LAST_EVENT = "serve/alerts/last-event";
const FIRING = "serve/alerts/firing/";
const Firing = z.object({ deploymentCreatedAt: z.string(), events: z.array(z.string()) });

/** `find` gives the trouble in words, false if there is none, and undefined if the report does not tell. */
const CONDITIONS: {
  event: Alert["event"];
  find: (report: StatusReport) => string | false | undefined;
  over: string;
}[] = [
  {
    event: "quorum-lost",
    find({ etcd, machines }) {
      if (etcd) return !etcd.quorum && `etcd has no quorum: ${etcd.healthy} of ${etcd.members} members are healthy.`;
      const masters = machines.filter(({ role }) => role === "master");
      if (masters.some(({ state }) => state === "active")) return false;
      return masters.length > 0 && masters.every(({ state }) => state === "blocked") ? "No master works." : undefined;
    },
    over: "The control plane works again.",
  },
  {
    event: "backup-overdue",
    find: ({ backupOverdue, backup }) =>
      backupOverdue && ["The scheduled backup is overdue.", ...(backup?.failures.slice(0, 1) ?? [])].join(" "),
    over: "Backups are on schedule again.",
  },
  {
    event: "certificates-expiring",
    find({ certificateDaysLeft: days, renewalFailed, kubeconfigDaysLeft = Infinity }) {
      if (days === undefined) return undefined;
      if (days < CERTIFICATE_DAYS)
        return days < 0 ? "Certificates have expired." : `Certificates expire in ${days} days.`;
      if (renewalFailed) return "A master has failed to renew its certificates.";
      return kubeconfigDaysLeft < CERTIFICATE_DAYS && "The kubeconfig secret is expiring. An update stores a new one.";
    },
    over: "The certificates have been renewed.",
  },
];

function alertOf({ event_type, message, deployment_id, execution_id }: Event): Alert | undefined {
  const alert = { status: "firing", deployment_id, text: `${deployment_id}: ${message}` } as const;
  if (event_type === "workflow_failed")
    return { ...alert, event: "workflow-failed", execution_id: execution_id ?? undefined };
  const [, verb] = (execution_id === null && /^Automatic heal (started|completed|did not|refuses)/.exec(message)) || [];
  return verb ? { ...alert, event: "auto-heal", status: verb === "completed" ? "resolved" : "firing" } : undefined;
}

/** Returns the way to stop. What has been sent is stored, so a restart neither repeats an alert nor misses an event. */
export function watchForAlerts(manager: Manager, statuses: Statuses, webhooks: Webhooks): () => void {
  const { deployments, events, settings } = manager;
  const complain = (error: unknown) => console.error(`Alerts: ${messageOf(error)}`);
  const guarded =
    <Args extends unknown[]>(task: (...args: Args) => void) =>
    (...args: Args) => {
      try {
        task(...args);
      } catch (error) {
        complain(error);
      }
    };

  const send = (alert: Alert) => void webhooks.send(alert).catch(complain);

  function onReport(deployment: Deployment, report: StatusReport): void {
    const { id, created_at, deployment_status } = deployment;
    // An upgrade or a restore takes masters down on purpose, and a stale report may be from that time.
    if (webhooks.list().length === 0 || deployment_status === "in_progress" || statuses.of(deployment).stale) return;
    const stored = Firing.safeParse(settings.get(FIRING + id)).data;
    const firing = new Set(stored?.deploymentCreatedAt === created_at ? stored.events : []);
    for (const { event, find, over } of CONDITIONS) {
      const trouble = find(report);
      if (trouble === undefined || Boolean(trouble) === firing.has(event)) continue;
      if (!firing.delete(event)) firing.add(event);
      settings.set(FIRING + id, { deploymentCreatedAt: created_at, events: [...firing] });
      const status = trouble ? "firing" : "resolved";
      send({ event, status, deployment_id: id, text: `${id}: ${trouble || over}` });
    }
  }

  function onEvent(event: Event): void {
    const alert = alertOf(event);
    if (!alert) return;
    settings.set(LAST_EVENT, event.id);
    send(alert);
  }

  const newest = events.list({}, { size: 1, descending: true })[0]?.id ?? 0;
  const after = z.number().catch(newest).parse(settings.get(LAST_EVENT));
  settings.set(LAST_EVENT, after);
  const unsubscribe = events.subscribe({ after }, guarded(onEvent));
  statuses.listeners.add(guarded((id, report) => report && onReport(deployments.get(id), report)));
  const timer = setInterval(
    guarded(() => {
      if (webhooks.list().length > 0) for (const deployment of deployments.list()) statuses.of(deployment);
    }),
    CHECK_MS,
  );
  return () => {
    unsubscribe();
    clearInterval(timer);
  };
}
