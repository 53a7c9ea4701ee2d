import fc from "fast-check";
import { dump } from "js-yaml";
import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { inputsFor } from "../../cli/init.js";
import type { Chosen } from "../../cli/inventory/inventory.js";
import { inventoryKind, readInventory } from "../../cli/inventory/read.js";
import { isKubewrightError } from "../../plugin/errors.js";
import { VERSIONS } from "../../plugin/versions.js";
import { Sandbox } from "../host/fixture.js";

const PINNED = { kubernetes_version: VERSIONS.kubernetes, network: "weave" };
const from = (text: string, chosen?: Chosen, file = "/nowhere/hosts") => inputsFor(readInventory(text, file, chosen));
const outputs = (values: Record<string, unknown>) =>
  JSON.stringify(
    Object.fromEntries(
      Object.entries(values).map(([name, value]) => [name, { sensitive: false, type: "dynamic", value }]),
    ),
  );

const INI = `
[all]
cp1 ansible_host=192.0.2.1 ip=10.0.0.1  # etcd_member_name=a
w1 ansible_host=192.0.2.2 ansible_port=2222 node_labels="{'rack': 'r1', 'rev': '1.10'}"
w2 ansible_host=192.0.2.3 node_taints='["db=only:NoSchedule"]'
etcd1 ansible_host=192.0.2.9
bastion ansible_host=192.0.2.100 ansible_user=jump

[all:vars]
ansible_user = debian  # has sudo
ansible_become_password=hunter2

[kube_control_plane]
cp1
[etcd]
etcd1
[racks]
w[1:2]
[kube_node:children]
racks
`;
const YAML = `
all:
  vars:
    ansible_user: debian
    ansible_become_password: !vault |
      $ANSIBLE_VAULT;1.1;AES256
  hosts:
    cp1: {ansible_host: 192.0.2.1, ip: 10.0.0.1}
    w1: {ansible_host: 192.0.2.2, ansible_port: 2222, node_labels: {rack: r1, rev: 1.10}}
    w2: {ansible_host: 192.0.2.3, node_taints: ["db=only:NoSchedule"]}
    etcd1: {ansible_host: 192.0.2.9}
    bastion: {ansible_host: 192.0.2.100, ansible_user: jump}
  children:
    kube-master: {hosts: {cp1: }}
    etcd: {hosts: {etcd1: }}
    kube-node: {children: {racks: {hosts: {"w[1:2]": }}}}
`;

describe("inputs from an Ansible inventory", () => {
  const box = new Sandbox();

  it("have kubespray's IPv6 ranges and addresses only where it has turned IPv6 on", () => {
    const having = (vars: string) =>
      from(`[kube_control_plane]\n192.0.2.1 ip6=fd77::1\n[all:vars]\nkube_pods_subnet_ipv6=fd00:32::/56\n${vars}`)
        .inputs;
    for (const name of ["ipv6_stack", "enable_dual_stack_networks"]) {
      const { master_hosts, pod_cidr, service_cidr } = having(`${name}=true\nkube_pods_subnet=10.1.0.0/16`);
      assert.deepEqual(master_hosts, [{ address: "192.0.2.1", second_address: "fd77::1" }]);
      assert.deepEqual(pod_cidr, ["10.1.0.0/16", "fd00:32::/56"]);
      assert.deepEqual(service_cidr, ["10.233.0.0/18", "fd85:ee78:d8a6:8607::1000/116"]);
    }
    const only = having("ipv6_stack=true\nipv4_stack=false\nkube_network_node_prefix_ipv6=64");
    assert.deepEqual(only.master_hosts, [{ address: "192.0.2.1", node_address: "fd77::1" }]);
    assert.deepEqual([only.pod_cidr, only.network], ["fd00:32::/56", "calico"]);
    const off = having("ipv6_stack=false");
    assert.deepEqual([off.master_hosts, off.pod_cidr], [["192.0.2.1"], undefined]);
  });

  for (const [form, text] of Object.entries({ INI, YAML })) {
    it(`have the machines of one in ${form}, and say what is left out`, () => {
      const { inputs, leftOut } = from(text);
      assert.deepEqual(inputs, {
        master_hosts: [{ address: "192.0.2.1", node_name: "cp1", node_address: "10.0.0.1" }],
        worker_hosts: [
          { address: "192.0.2.2", node_name: "w1", port: 2222, labels: { rack: "r1", rev: "1.10" } },
          { address: "192.0.2.3", node_name: "w2", taints: ["db=only:NoSchedule"] },
        ],
        ssh: { user: "debian", bastion: { address: "192.0.2.100", user: "jump" } },
        ...PINNED,
      });
      assert.match(leftOut.join("\n"), /hosts etcd1[^]*group etcd[^]*ansible_become_password/);
      assert.doesNotMatch(leftOut.join(), /hunter2/);
    });
  }

  it("expand ranges and ports, and make a host of both groups a master", () => {
    const { inputs } = from("[masters]\nm[a:b]:2200\n[2001:db8::1]:2200\n[nodes]\nma\nn[08:12:2].example.org:2200");
    assert.deepEqual(
      [inputs.master_hosts, inputs.worker_hosts, inputs.ssh],
      [["ma", "mb", "2001:db8::1"], ["n08.example.org", "n10.example.org", "n12.example.org"], { port: 2200 }],
    );
  });

  it("follow group_vars and host_vars in Ansible's order, and leave out what kubewright cannot take", () => {
    const cluster = {
      kube_version: "v1.33.4",
      kube_network_plugin: "kube-ovn",
      cluster_name: "shop.local",
      dns_domain: "{{ cluster_name }}",
    };
    box.write(
      "group_vars/k8s_cluster/main.yml",
      dump({ ...cluster, kube_pods_subnet: "{{ a | first }}", ansible_user: "parent" }),
    );
    box.write("group_vars/k8s_cluster/vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n00");
    box.write("group_vars/kube_node.yml", "ansible_user: child\nnode_labels: {disk: ssd}");
    box.write("host_vars/c", "ansible_user: own");
    const text = "[kube_control_plane]\na\n[kube_node]\nb\nc ansible_user=inline\n[kube_node:vars]\nansible_user=lost";
    const { inputs, leftOut } = from(text, {}, box.path("hosts"));
    assert.deepEqual(inputs, {
      master_hosts: [{ address: "a", user: "parent" }],
      worker_hosts: [
        { address: "b", user: "child" },
        { address: "c", user: "own" },
      ],
      worker_labels: { disk: "ssd" },
      dns_domain: "shop.local",
      ...PINNED,
      kubernetes_version: "1.33.4",
    });
    assert.match(leftOut.join("\n"), /vault\.yml[^]*kube_pods_subnet[^]*no network "kube-ovn"/);
  });

  it("take the groups that the user names", () =>
    assert.deepEqual(from("[x]\na\n[y]\nb", { masters: ["y"], workers: ["x"] }).inputs, {
      master_hosts: ["b"],
      worker_hosts: ["a"],
      ...PINNED,
    }));

  it("do not list one machine under two names", () =>
    assert.throws(() => from("[masters]\na\n[workers]\nb ansible_host=a"), /a is in two pools/));

  it("carry any quoted value unchanged", () =>
    fc.assert(
      fc.property(fc.stringMatching(/^[a-z][a-z #;='"\\]{0,12}$/), (user) => {
        for (const quoted of [`"${user.replace(/["\\]/g, "\\$&")}"`, `'${user.replaceAll("'", `'"'"'`)}'`])
          assert.equal(
            readInventory(`[masters]\na ansible_user=${quoted} # b`, "/nowhere/hosts").masters[0]?.user,
            user,
          );
      }),
      { seed: 18 },
    ));

  const REFUSED: [string, RegExp][] = [
    ["[kube_control_plane]\n# a\n", /no host in the group kube_control_plane/],
    ["[masters]\na password=hunter2 oops", /^(?!.*hunter2).*hosts:2: /s],
    ['[masters]\na b="c', /hosts:2: [^]*both quotes/],
    ["[masters]\na\n[workers\nb", /hosts:3: /],
    ["[masters]\na[3:1]", /no valid range/],
    ["[masters]\na[0:999][0:999]", /limit of 5000 hosts/],
    ['[masters]\na ansible_host="{{ lookup(1) }}"', /only Ansible can read it/],
    ["[masters]\na\n[masters:children]\nx\n[x:children]\nmasters", /among its own children/],
    ["all: &a {children: {b: *a}}", /more than 5000 groups/],
    ["all:\n  hosts: [a]", /must be a mapping/],
    ["", /neither an Ansible inventory/],
  ];
  for (const [text, message] of REFUSED)
    it(`are refused for ${JSON.stringify(text)}`, () =>
      assert.throws(() => from(text), { code: "bad-inventory", message }));
});

describe("inputs from terraform's outputs", () => {
  it("pair public with private addresses, and make a pool of a further output", () => {
    const { inputs, leftOut } = from(
      outputs({
        master_public_ips: ["192.0.2.1"],
        master_private_ips: ["10.0.0.1"],
        worker_ips: { w1: { private_ip: "10.0.0.2", public_ip: "192.0.2.2" } },
        gpu_worker_ips: "192.0.2.3\n192.0.2.4",
        ssh_user: "debian",
        bastion_ip: "192.0.2.100",
        master_names: ["m1"],
        control_plane_lb_ip: "192.0.2.200",
        dns_servers: ["192.0.2.53"],
        node_token: "abcdef.0123456789abcdef",
      }),
    );
    assert.deepEqual(inputs, {
      master_hosts: [{ address: "192.0.2.1", node_address: "10.0.0.1" }],
      worker_hosts: [{ address: "192.0.2.2", node_address: "10.0.0.2" }],
      worker_pools: { gpu: { hosts: ["192.0.2.3", "192.0.2.4"] } },
      ssh: { user: "debian", bastion: "192.0.2.100" },
      ...PINNED,
    });
    assert.deepEqual(leftOut, ["The outputs master_names, control_plane_lb_ip, dns_servers, node_token."]);
  });

  it("do not guess between two outputs, and take the one that the user names", () => {
    const text = outputs({ old_masters: ["192.0.2.1"], new_masters: ["192.0.2.2"] });
    assert.throws(() => from(text), /old_masters or of new_masters[^]*--masters/);
    assert.deepEqual(from(text, { masters: ["new_masters"] }).inputs.master_hosts, ["192.0.2.2"]);
  });
});

describe("another tool's file", () => {
  it("is told from an inputs file", () => {
    const inputs = [
      "master_hosts:\n  [a]\n",
      "master_count=1",
      '{"ssh": {"user": "a"}}',
      "containerd_config: |\n  [debug]\n",
      "a: [",
      "",
    ];
    assert.deepEqual(inputs.filter(inventoryKind), []);
    assert.deepEqual([INI, YAML, outputs({ a: 1 })].map(inventoryKind), [
      "an Ansible inventory",
      "an Ansible inventory",
      "the output of terraform",
    ]);
  });

  it("gives inputs or a coded error, however it is damaged", () => {
    const samples = fc.constantFrom(INI, YAML, outputs({ masters: [{ ip: "192.0.2.1" }], workers: "192.0.2.2" }));
    const damage = fc.constantFrom("", "\n", '"', "[", "]", ":", "{{", " ", "null", "=", "- ");
    fc.assert(
      fc.property(samples, fc.nat(600), fc.nat(12), damage, (text, start, length, piece) => {
        const at = start % text.length;
        try {
          assert.ok(from(text.slice(0, at) + piece + text.slice(at + length)).inputs.master_hosts);
        } catch (error) {
          if (!isKubewrightError(error)) throw error;
        }
      }),
      { seed: 18, numRuns: 400 },
    );
  });
});
