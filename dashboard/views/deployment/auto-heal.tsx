import type { VNode } from "preact";
import { hasRole, request, url } from "../../api/client.js";
import type { AutoHeal } from "../../api/resources.js";
import { useAction } from "../../api/use-action.js";
import { useResource } from "../../api/use-resource.js";
import { Failure } from "../../components/notice.js";
import { duration } from "../../components/time.js";

export function AutoHealSwitch({ id }: { id: string }): VNode | null {
  const path = url`/deployments/${id}/auto-heal`;
  const setting = useResource<AutoHeal>(path).data;
  const action = useAction();
  if (!setting) return null;
  const toggle = (event: Event) => {
    // The switch shows what the server has, so it moves when the server has agreed.
    event.preventDefault();
    action.run(() => request("PUT", path, { enabled: !setting.enabled, grace_seconds: setting.grace_seconds }));
  };
  return (
    <>
      <Failure error={action.error} />
      <label
        class="check"
        title={`Heals a machine that has been unhealthy for ${duration(setting.grace_seconds * 1000)}`}
      >
        <input
          type="checkbox"
          role="switch"
          disabled={!hasRole("operator")}
          checked={setting.enabled}
          onClick={toggle}
        />
        Automatic heal
      </label>
    </>
  );
}
