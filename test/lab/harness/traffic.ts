/** Shows that a cluster's network works: a pod on one node calls a Service on another by its DNS name. */
import { randomBytes } from "node:crypto";
import { messageOf } from "../../../plugin/errors.js";
import { BUSYBOX_IMAGE } from "../../../lab/content/images.js";
import { kubectlOn } from "../../../lab/hosts/shell.js";
import { nameOf } from "../../../lab/system/layout.js";
import { waitFor } from "../../../lab/system/programs.js";

export interface Route {
  /** The hosts of the calling pod and of the Service's pod. */
  from: number;
  to: number;
}

/** Runs kubectl on `master`, removes what it made, and returns the URL and its answer. */
export async function checkTraffic(master: number, { from, to }: Route): Promise<{ url: string; answer: string }> {
  const name = `traffic-${randomBytes(3).toString("hex")}`;
  const url = `http://${name}.default.svc`;
  const greeting = `Hello from ${nameOf(to)}`;
  const items = [
    pod(`${name}-server`, name, to, `echo '${greeting}' >/tmp/index.html; exec httpd -f -p 8080 -h /tmp`),
    pod(`${name}-client`, name, from, "exec sleep 3600"),
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name, labels: { check: name } },
      spec: { selector: { pod: `${name}-server` }, ports: [{ port: 80, targetPort: 8080 }] },
    },
  ];
  const kubectl = (words: string[], input?: string): Promise<string> =>
    kubectlOn(master, ["-n", "default", ...words], input);
  const manifest = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  try {
    await waitFor("the API to accept two pods", 120, () => kubectl(["apply", "-f", "-"], manifest));
    await waitFor("both pods", 300, () => kubectl(["wait", "pods", "-l", `check=${name}`, "--for=condition=Ready"]));
    const answer = await waitFor(`${url} to answer ${nameOf(from)}`, 240, async () => {
      const text = await kubectl(["exec", `${name}-client`, "--", "timeout", "8", "wget", "-qO-", url]);
      if (text !== greeting) throw new Error(`it answered "${text}"`);
      return text;
    });
    return { url, answer };
  } catch (error) {
    const pods = await kubectl(["get", "pods", "--all-namespaces", "-o", "wide"]).catch(messageOf);
    throw new Error(`${messageOf(error)}\n${pods}`, { cause: error });
  } finally {
    // Forced, so that no terminating pod is left for a drain to trip over.
    await kubectl(["delete", "pods,services", "-l", `check=${name}`, "--force"]).catch(() => undefined);
  }
}

function pod(name: string, check: string, host: number, script: string): object {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, labels: { check, pod: name } },
    spec: {
      nodeName: nameOf(host),
      tolerations: [{ operator: "Exists" }],
      terminationGracePeriodSeconds: 1,
      containers: [{ name: "main", image: BUSYBOX_IMAGE, command: ["sh", "-c", script] }],
    },
  };
}
