import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { clientsOf } from "../../plugin/upkeep/handover.js";

describe("the clients that a master hands over during its upgrade", () => {
  const members = (...addresses: string[]) => addresses.map((nodeAddress) => ({ nodeAddress }));
  const sockets = `LISTEN    0 4096                     *:6443                       *:*
ESTAB     0 0    [::ffff:10.0.0.11]:6443   [::ffff:10.0.0.21]:51234
TIME-WAIT 0 0    [::ffff:10.0.0.11]:6443  [::ffff:192.0.2.77]:40002
ESTAB     0 0    [::ffff:10.0.0.11]:6443   [::ffff:10.0.0.11]:40003
ESTAB     0 0             10.0.0.11:6443           10.244.1.5:40004
ESTAB     0 0                 [::1]:6443                [::1]:40005
ESTAB     0 0    [::ffff:127.0.0.1]:6443   [::ffff:127.0.0.1]:40006
ESTAB     0 0            [fd00::11]:6443           [fd00::99]:40007
`;

  it("are the other nodes, and those whom its firewall has let in", () => {
    const clients = clientsOf("10.0.0.11", members("10.0.0.11", "10.0.0.12", "10.0.0.21"), sockets);
    assert.deepEqual(clients, ["10.0.0.12", "10.0.0.21", "192.0.2.77", "10.244.1.5"]);
  });

  it("are of the family of its own address", () => {
    assert.deepEqual(clientsOf("fd00::11", members("fd00::11", "fd00::12"), sockets), ["fd00::12", "fd00::99"]);
  });

  it("are only the nodes if the sockets cannot be listed", () => {
    assert.deepEqual(clientsOf("10.0.0.11", members("10.0.0.12"), ""), ["10.0.0.12"]);
  });
});
