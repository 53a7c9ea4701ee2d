import type { VNode } from "preact";
import type { Page } from "../../api/client.js";
import { useResource } from "../../api/use-resource.js";
import { Badge } from "../../components/badge.js";
import { Search } from "../../components/field.js";
import { Empty, Heading } from "../../components/layout.js";
import { ListCard, type Column } from "../../components/table.js";
import { Ago } from "../../components/time.js";
import { useQuery } from "../../components/use-query.js";

interface Entry {
  time: string;
  user: string | null;
  token?: string;
  address: string;
  action: string;
  detail?: string;
  outcome: "done" | "refused" | "failed";
}

const TONES = { done: "good", refused: "bad", failed: "warn" } as const;
const COLUMNS: Column<Entry>[] = [
  { name: "When", width: "13%", cell: ({ time }) => <Ago time={time} /> },
  {
    name: "Who",
    width: "22%",
    cell: ({ user }) => user ?? "–",
    detail: ({ address, token }) => (token ? `${address}, token ${token}` : address),
  },
  {
    name: "What",
    cell: ({ action }) => <code>{action}</code>,
    detail: ({ detail }) => <span title={detail}>{detail}</span>,
  },
  { name: "Outcome", width: "120px", cell: ({ outcome }) => <Badge tone={TONES[outcome]} label={outcome} /> },
];

export function Audit(): VNode {
  const { data: page, error } = useResource<Page<Entry>>("/audit?_size=1000");
  const [search, setSearch] = useQuery("search");
  const data = page?.items
    .map((entry, key) => ({ ...entry, key }))
    .filter((entry) => Object.values(entry).join(" ").toLowerCase().includes(search.toLowerCase()));
  return (
    <>
      <Heading title="Audit">
        <Search label="Search the record" value={search} onText={setSearch} />
      </Heading>
      <p class="muted">
        The last 1,000 changes, sign-ins and refusals. The file audit.jsonl in the server's state has all of them.
      </p>
      <ListCard<Entry & { key: number }>
        label="Audit"
        list={{ data, error }}
        columns={COLUMNS}
        rowKey={({ key }) => key}
        empty={<Empty text="No entry matches." />}
      />
    </>
  );
}
