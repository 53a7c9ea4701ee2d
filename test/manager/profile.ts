import type { Workplace } from "../cfy/cloudify.js";

/** Makes the Manager that KUBEWRIGHT_TEST_MANAGER names the one that `cfy` talks to. */
export async function useTestManager(node: Workplace): Promise<void> {
  const { env } = process;
  const { protocol, hostname, port } = new URL(env.KUBEWRIGHT_TEST_MANAGER ?? "");
  const tls = protocol === "https:";
  await node.cfy(
    ...["profiles", "use", hostname, "--rest-port", port || (tls ? "443" : "80"), ...(tls ? ["--ssl"] : [])],
    ...["-u", env.KUBEWRIGHT_TEST_MANAGER_USER ?? "admin", "-p", env.KUBEWRIGHT_TEST_MANAGER_PASSWORD ?? "admin"],
    ...["-t", env.KUBEWRIGHT_TEST_MANAGER_TENANT ?? "default_tenant", "--skip-credentials-validation"],
    ...(env.KUBEWRIGHT_TEST_MANAGER_CA ? ["--rest-certificate", env.KUBEWRIGHT_TEST_MANAGER_CA] : []),
  );
}
