export const DOCKER_PACKAGE = "containerd.io";
/** Docker's package holds both programs, so it takes the place of these. */
export const REPLACED_BY_DOCKER = ["containerd", "runc"];
export const dockerRepoFile = "/etc/yum.repos.d/docker.repo";
