import type { VNode } from "preact";
import { useLocation } from "preact-iso/router";
import { useState } from "preact/hooks";
import { get, request, url } from "../../api/client.js";
import { useAction } from "../../api/use-action.js";
import { Dialog, FormDialog } from "../../components/dialog.js";
import { Icon } from "../../components/icon.js";
import { Failure } from "../../components/notice.js";
import { isRunning } from "../conditions.js";
import { hasBegun, offers, workflowUrl, type DeploymentView } from "./view.js";

export function Actions({ deployment, instances, status }: DeploymentView): VNode {
  const idle = !isRunning(deployment.latest_execution_status);
  return (
    <>
      {status?.available && <DownloadKubeconfig id={deployment.id} />}
      {offers(deployment, "scale") && (
        <a class="button" href={workflowUrl(deployment, "scale")}>
          <Icon name="scale" /> Scale
        </a>
      )}
      {offers(deployment, "heal") && (
        <a class="button" href={workflowUrl(deployment, "heal")}>
          <Icon name="heal" /> Heal
        </a>
      )}
      {idle && !hasBegun(instances) && <DeleteDeployment id={deployment.id} />}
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
  const download = async () => {
    const { kubeconfig } = await get<{ kubeconfig: string }>(url`/deployments/${id}/kubeconfig`);
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([kubeconfig], { type: "application/octet-stream" }));
    link.download = `${id}.kubeconfig`;
    link.click();
    URL.revokeObjectURL(link.href);
  };
  return (
    <>
      <button
        class="button"
        aria-label="Download the kubeconfig"
        disabled={action.busy}
        onClick={() => action.run(download)}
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

function DeleteDeployment({ id }: { id: string }): VNode {
  const { route } = useLocation();
  const [asking, setAsking] = useState(false);
  const remove = () => request("DELETE", url`/deployments/${id}`).then(() => route("/"));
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
