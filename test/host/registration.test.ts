import assert from "node:assert/strict";
import { parseJoinCommand } from "../../index.js";
import { Cluster, type ClusterNode } from "../../plugin/cluster/cluster.js";
import { wantedLabelsAndTaints } from "../../plugin/kubernetes/labels.js";
import { emptyRecord, type Role } from "../../plugin/cluster/record.js";
import type { Context } from "../../plugin/context.js";
import { identify } from "../../plugin/host/checks/identity.js";
import { initDocuments, joinConfiguration } from "../../plugin/kubeadm/config.js";
import { kubeletFiles } from "../../plugin/kubeadm/node-files.js";
import { parseNodeSettings } from "../../plugin/settings/node.js";
import type { Host } from "../../plugin/ssh/host.js";
import { settingsWith } from "../plugin/settings.js";
import { factsOf, specWith } from "./fixture.js";
import type { Pool } from "../../plugin/cluster/pools.js";

const ticket = { endpoint: { host: "192.0.2.9", port: 6443 }, token: "abcdef.0123456789abcdef", caHashes: [] };

/** A machine named Web-1, reached at 192.0.2.1, whose default route is on another interface. */
function nodeWith(role: Role, inputs = {}, labels = {}): ClusterNode {
  const facts = factsOf(
    1,
    "hostname Web-1",
    "address 2: eth0    inet 198.51.100.15/24 scope global eth0",
    "address 3: eth1    inet 192.0.2.1/24 scope global eth1",
    "route default via 198.51.100.2 dev eth0",
  );
  const name = `${role}s`;
  const settings = parseNodeSettings({ labels, taints: [] }, { name });
  const pool: Pool = { name, role, machines: [], hosts: [], settings };
  return {
    cluster: new Cluster({} as Context, "cluster_1", settingsWith(inputs), [pool], emptyRecord()),
    hostId: "host_1",
    member: { ...identify({ address: "192.0.2.1", ssh: {} }, facts, specWith()), pool: name, role },
    pool,
    host: {} as Host,
  };
}

describe("registering a machine", () => {
  it("gives the kubelet, init and join the same name and address", () => {
    const node = nodeWith("master");
    const endpoint = { advertiseAddress: "192.0.2.1", bindPort: 6443 };
    const [init] = initDocuments(node);
    const join = joinConfiguration(node, ticket);
    assert.deepEqual(init.localAPIEndpoint, endpoint);
    assert.deepEqual(join.controlPlane, { localAPIEndpoint: endpoint });
    assert.deepEqual([init.nodeRegistration.name, join.nodeRegistration.name], ["web-1", "web-1"]);
    assert.match(kubeletFiles(node)[0].content, /--node-ip=192\.0\.2\.1 --hostname-override=web-1\b/);
  });

  it("keeps a role label from the kubelet, which would exit", () => {
    const node = nodeWith("worker", {}, { "node-role.kubernetes.io/edge": "" });
    assert.equal(wantedLabelsAndTaints(node).labels["node-role.kubernetes.io/edge"], "");
    assert.doesNotMatch(JSON.stringify([kubeletFiles(node), joinConfiguration(node, ticket)]), /edge/);
  });

  it("waives in kubeadm's preflight what the user waived in ours, and the check of etcd's folder that we make ourselves", () => {
    const waived = (...ignore_checks: string[]) =>
      joinConfiguration(nodeWith("master", { ignore_checks }), ticket).nodeRegistration.ignorePreflightErrors;
    const etcdFolder = "DirAvailable--var-lib-etcd";
    assert.deepEqual(waived("clock"), [etcdFolder]);
    assert.deepEqual(waived("cpu", "memory", "cgroups"), ["NumCPU", "Mem", "SystemVerification", etcdFolder]);
    assert.ok(waived("ports").includes("Port-10250"));
  });

  it("finds the CA's hash on the second line of a pasted join command", () => {
    const hash = `sha256:${"0f".repeat(32)}`;
    for (const end of ["\n", "\r\n", " \n"]) {
      const text = `kubeadm join 192.0.2.9:6443 --token ${ticket.token} \\${end}\t--discovery-token-ca-cert-hash ${hash} ${end}`;
      assert.deepEqual(parseJoinCommand(text), { ...ticket.endpoint, token: ticket.token, caCertHashes: [hash] });
    }
  });
});
