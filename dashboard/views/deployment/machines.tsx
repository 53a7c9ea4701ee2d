import type { VNode } from "preact";
import type { Instance, MachineStatus } from "../../api/resources.js";
import { inPageTerms } from "../../api/wording.js";
import { Badge, type Condition } from "../../components/badge.js";
import { Search } from "../../components/field.js";
import { Card, Empty } from "../../components/layout.js";
import { actionsColumn, Table, type Column } from "../../components/table.js";
import { Ago } from "../../components/time.js";
import { useQuery } from "../../components/use-query.js";
import { AutoHealSwitch } from "./auto-heal.js";
import { instanceCondition, isMember, machineCondition } from "../conditions.js";
import { addressOf, offers, workflowUrl, type DeploymentView } from "./view.js";

interface Row extends Partial<Pick<MachineStatus, "name" | "version" | "reason" | "pool">> {
  address: string;
  role: string;
  condition: Condition;
  /** The instance to heal, if the machine needs it. */
  ailing?: string;
  /** The instance to scale in, if the machine is a node. */
  member?: string;
}

const ROLES = ["master", "worker", "spare", "replaced"];

/** Blocked machines come first, so that they are not lost in a long table. */
function reportedRows(machines: MachineStatus[]): Row[] {
  const rank = (machine: MachineStatus) =>
    isMember(machine) && machine.state === "blocked" ? -1 : ROLES.indexOf(machine.role);
  return machines
    .toSorted((a, b) => rank(a) - rank(b))
    .map((machine) => ({
      ...machine,
      condition: machineCondition(machine),
      reason: machine.reason === "spare" ? "" : inPageTerms(machine.reason),
      member: isMember(machine) ? machine.hostInstance : undefined,
      ailing: isMember(machine) && ["blocked", "waiting"].includes(machine.state) ? machine.hostInstance : undefined,
    }));
}

/** Until there is a status report, the table shows the hosts that the engine has recorded. */
function recordedRows(instances: Instance[]): Row[] {
  return instances.flatMap((instance) => {
    const address = addressOf(instance);
    return address && instance.host_id === instance.id
      ? [{ address, role: instance.node_id, condition: instanceCondition(instance.state) }]
      : [];
  });
}

export function Machines({ deployment, instances, status }: DeploymentView): VNode {
  const [search, setSearch] = useQuery("machine");
  const all = status?.report ? reportedRows(status.report.machines) : recordedRows(instances);
  const rows = all.filter((row) =>
    [row.address, row.name, row.role, row.pool, row.condition.label, row.reason]
      .join(" ")
      .toLowerCase()
      .includes(search.toLowerCase()),
  );
  const mayShrink = (pool: string) => {
    const { current_instances = 0, min_instances = 0 } = deployment.scaling_groups[pool]?.properties ?? {};
    return offers(deployment, "scale") && current_instances > min_instances;
  };
  const columns: Column<Row>[] = [
    { name: "Machine", width: "20%", cell: ({ address }) => <strong>{address}</strong>, detail: ({ name }) => name },
    { name: "Role", width: "13%", cell: ({ role }) => role, detail: ({ role, pool }) => pool !== `${role}s` && pool },
    { name: "Version", width: "11%", cell: ({ version }) => version ?? "–" },
    { name: "Status", width: "136px", cell: ({ condition }) => <Badge {...condition} /> },
    { name: "Reason", cell: ({ reason }) => <span title={reason}>{reason}</span> },
    actionsColumn("160px", ({ address, pool = "", ailing, member }) => (
      <>
        {ailing && offers(deployment, "heal") && (
          <a
            class="button small"
            aria-label={`Heal ${address}`}
            href={workflowUrl(deployment, "heal", { node_instance_id: ailing })}
          >
            Heal
          </a>
        )}
        {member && mayShrink(pool) && (
          <a
            class="button small quiet"
            aria-label={`Remove ${address}`}
            href={workflowUrl(deployment, "scale", {
              scalable_entity_name: pool,
              delta: "-1",
              include_instances: member,
            })}
          >
            Remove
          </a>
        )}
      </>
    )),
  ];
  const tools = (
    <>
      {status?.checked_at && (
        <span class="muted checked">
          Checked <Ago time={status.checked_at} />
        </span>
      )}
      {status?.available && <AutoHealSwitch id={deployment.id} />}
      {(all.length > 10 || search) && <Search label="Filter the machines" value={search} onText={setSearch} />}
    </>
  );
  return (
    <Card title="Machines" tools={tools}>
      {rows.length > 0 ? (
        <Table
          label="Machines"
          columns={columns}
          rows={rows}
          rowKey={({ role, pool, address }) => `${role} ${pool} ${address}`}
        />
      ) : (
        <Empty text={search ? "No machine matches the filter." : "No machine is in use."} />
      )}
    </Card>
  );
}
