import type { VNode } from "preact";
import { useLocation } from "preact-iso/router";
import { useState } from "preact/hooks";
import { get, hasRole, list, request, url } from "../../api/client.js";
import type { Deployment, Instance } from "../../api/resources.js";
import { useAction } from "../../api/use-action.js";
import { Dialog, FormDialog } from "../../components/dialog.js";
import { download } from "../../components/download.js";
import { Icon } from "../../components/icon.js";
import { Failure } from "../../components/notice.js";
import { dropDrafts } from "../../forms/drafts.js";
import { isRunning, titleOf } from "../conditions.js";
import { draftName, hasBegun, offers, workflowUrl, type DeploymentView } from "./view.js";

const EVERYDAY = ["scale", "heal", "upgrade", "backup", "verify"] as const;

export function Actions(view: DeploymentView): VNode {
  const { deployment, status } = view;
  const idle = !isRunning(deployment.latest_execution_status);
  const begun = hasBegun(view);
  return (
    <>
      {status?.available && hasRole("admin") && <DownloadKubeconfig id={deployment.id} />}
      {EVERYDAY.filter((name) => begun && offers(deployment, name)).map((name) => (
        <a key={name} class="button" href={workflowUrl(deployment, name)}>
          <Icon name={name} /> {titleOf(name)}
        </a>
      ))}
      {idle && !begun && hasRole("admin") && <DeleteDeployment deployment={deployment} />}
      {idle && deployment.installation_status !== "active" && offers(deployment, "install") && (
        <a class="button primary" href={workflowUrl(deployment, "install")}>
          <Icon name="play" /> Install
        </a>
      )}
    </>
  );
}

function DownloadKubeconfig({ id }: { id: string }): VNode {
  const action = useAction();
  const fetchIt = async () => {
    const { kubeconfig } = await get<{ kubeconfig: string }>(url`/deployments/${id}/kubeconfig`);
    download(`${id}.kubeconfig`, kubeconfig);
  };
  return (
    <>
      <button
        class="button"
        aria-label="Download the kubeconfig"
        disabled={action.busy}
        onClick={() => action.run(fetchIt)}
      >
        <Icon name="download" /> Kubeconfig
      </button>
      {action.error && (
        <Dialog title="No kubeconfig" onClose={action.clear}>
          <Failure error={action.error} />
        </Dialog>
      )}
    </>
  );
}

function DeleteDeployment({ deployment }: { deployment: Deployment }): VNode {
  const { id } = deployment;
  const { route } = useLocation();
  const [asking, setAsking] = useState(false);
  const remove = async () => {
    // The engine counts a failed first check as a live instance, so the page decides, by the latest states.
    const instances = await list<Instance>(url`/node-instances?deployment_id=${id}`);
    await request("DELETE", url`/deployments/${id}?force=${String(!hasBegun({ deployment, instances }))}`);
    dropDrafts(draftName(deployment));
    route("/");
  };
  return (
    <>
      <button class="button caution" onClick={() => setAsking(true)}>
        Delete
      </button>
      {asking && (
        <FormDialog title={`Delete ${id}?`} verb="Delete" destroys onSubmit={remove} onClose={() => setAsking(false)}>
          <p>Nothing of it is installed. Its inputs and its history are removed, and no machine is touched.</p>
        </FormDialog>
      )}
    </>
  );
}
