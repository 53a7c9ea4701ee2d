import type { Workplace } from "../cfy/cloudify.js";

const { env } = process;

export const FIRST_USER = {
  name: env.KUBEWRIGHT_TEST_MANAGER_USER ?? "admin",
  password: env.KUBEWRIGHT_TEST_MANAGER_PASSWORD ?? "admin",
};
/** A user with the role `user` in the tenant. Cloudify's community edition has no command that creates one. */
export const SECOND_USER = {
  name: env.KUBEWRIGHT_TEST_MANAGER_SECOND_USER ?? "",
  password: env.KUBEWRIGHT_TEST_MANAGER_SECOND_PASSWORD ?? "",
};

/** Makes the Manager that KUBEWRIGHT_TEST_MANAGER names the one that `cfy` talks to. */
export async function useTestManager(node: Workplace, user = FIRST_USER): Promise<void> {
  const { protocol, hostname, port } = new URL(env.KUBEWRIGHT_TEST_MANAGER ?? "");
  const tls = protocol === "https:";
  await node.cfy(
    ...["profiles", "use", hostname, "--rest-port", port || (tls ? "443" : "80"), ...(tls ? ["--ssl"] : [])],
    ...["-u", user.name, "-p", user.password],
    ...["-t", env.KUBEWRIGHT_TEST_MANAGER_TENANT ?? "default_tenant", "--skip-credentials-validation"],
    ...(env.KUBEWRIGHT_TEST_MANAGER_CA ? ["--rest-certificate", env.KUBEWRIGHT_TEST_MANAGER_CA] : []),
  );
}
