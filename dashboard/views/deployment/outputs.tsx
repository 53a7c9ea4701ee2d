import type { VNode } from "preact";
import { url } from "../../api/client.js";
import type { Deployment, Values } from "../../api/resources.js";
import { useResource } from "../../api/use-resource.js";
import { Card, Empty } from "../../components/layout.js";
import { Pending } from "../../components/notice.js";
import { toYaml } from "../../forms/values.js";

export function Outputs({ deployment }: { deployment: Deployment }): VNode {
  const outputs = useResource<{ outputs: Values }>(url`/deployments/${deployment.id}/outputs`);
  if (!outputs.data) return <Pending on={[outputs]} />;
  const entries = Object.entries(outputs.data.outputs);
  return (
    <Card title="Outputs">
      {entries.length === 0 ? (
        <Empty text="The blueprint declares no outputs." />
      ) : (
        <dl class="pairs">
          {entries.map(([name, value]) => (
            <div key={name}>
              <dt>
                {name}
                <small>{deployment.outputs[name]?.description}</small>
              </dt>
              <dd>
                {value === null || value === "" ? (
                  <span class="muted">Not set</span>
                ) : (
                  <pre>{typeof value === "string" ? value : toYaml(value)}</pre>
                )}
              </dd>
            </div>
          ))}
        </dl>
      )}
    </Card>
  );
}
