import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { routesProgram } from "../../plugin/networks/routed.js";
import { sh } from "../../plugin/ssh/shell.js";
import { Sandbox } from "../host/fixture.js";
import { settingsWith } from "../plugin/settings.js";

describe("the service of the routed network", () => {
  const box = new Sandbox();

  /** The rules are in place already, so the service calls no address. */
  function follow(pod_cidr: string, events: string[], routes = ""): { changes: string[]; ipam: unknown } {
    box.write("events", `${events.join("\n")}\n`);
    for (const tool of ["iptables", "ip6tables"]) box.program(tool, 'case "$*" in *DROP*) exit 1 ;; esac');
    box.program("kubectl", 'case "$*" in *--watch*) cat events ;; *) echo 10.32.1.0/24 fd00:0:0:1::/64 ;; esac');
    box.program("ip", `case "$*" in "-6 route show proto 77") printf '${routes}' ;; -o*) echo 2: eth0 ;; esac`);
    box.run(sh`bash -c ${routesProgram("192.0.2.1", settingsWith({ pod_cidr }))}`);
    const config = JSON.parse(box.read("etc/cni/net.d/10-kubewright-routed.conflist")) as { plugins: { ipam: 0 }[] };
    return { changes: box.calls(/^ip route/), ipam: config.plugins[0]!.ipam };
  }

  it("follows the nodes' ranges, and does nothing for an event that changes none", () => {
    const other = "b 10.32.1.0/24 192.0.2.2";
    const events = ["ADDED a  192.0.2.1", "MODIFIED a 10.32.0.0/24 192.0.2.1", "ADDED c 10.32.2.0/24 "];
    assert.deepEqual(follow("10.32.0.0/12", [...events, `ADDED ${other}`, `MODIFIED ${other}`, `DELETED ${other}`]), {
      changes: [
        "ip route del 10.32.0.0/24 proto 77",
        "ip route replace 10.32.1.0/24 via 192.0.2.2 proto 77",
        "ip route del 10.32.1.0/24 proto 77",
      ],
      ipam: { type: "host-local", subnet: "10.32.0.0/24" },
    });
  });

  it("routes each range by the address of its family, and drops the routes of nodes that have left", () => {
    const events = [
      "ADDED a 10.32.0.0/24 fd00::/64 192.0.2.1 fd77::1",
      "ADDED b 10.32.1.0/24 fd00:0:0:1::/64 fd77::2 192.0.2.2",
    ];
    const routes = String.raw`fd00:0:0:1::/64 via fd77::2 dev eth0\nfd00:0:0:9::/64 via fd77::9 dev eth0\n`;
    assert.deepEqual(follow("10.32.0.0/12,fd00::/56", events, routes), {
      changes: [
        "ip route replace fd00:152:183::/112 dev eth0 proto 77",
        "ip route del fd00:0:0:9::/64 proto 77",
        "ip route del 10.32.0.0/24 proto 77",
        "ip route del fd00::/64 proto 77",
        "ip route replace 10.32.1.0/24 via 192.0.2.2 proto 77",
        "ip route replace fd00:0:0:1::/64 via fd77::2 proto 77",
      ],
      ipam: { type: "host-local", ranges: [[{ subnet: "10.32.0.0/24" }], [{ subnet: "fd00::/64" }]] },
    });
  });
});
