export const DOCKER_PACKAGE = "containerd.io";
export const dockerRepoFile = "/etc/yum.repos.d/docker.repo";
