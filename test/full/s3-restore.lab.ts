import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { BackupList } from "../../plugin/report.js";
import * as h from "../lab/harness/index.js";
import { S3Server } from "./s3-server.js";

const [FIRST, SECOND, THIRD, SPARE] = [161, 162, 163, 164] as const;
const MASTERS = [FIRST, SECOND, THIRD];
const VALUE = randomUUID();
const PERIOD = 20;

/** Each test goes on with the cluster that the one before has left. */
describe("a cluster that loses all its masters", () => {
  h.useHosts(MASTERS);
  const s3 = new S3Server(9161);
  const inputs = { virtual_ip: "10.77.0.231", backups: { schedule: `*:*:0/${PERIOD}`, keep: 3, s3: s3.input } };
  const site = new h.Site({ masters: MASTERS }, inputs);
  const fresh = new h.Site({ masters: [SPARE] }, inputs);
  const foreign = "clusters/lab/another-cluster/20200101T000000Z-0123abcd.kwb";
  const archives = async (): Promise<string[]> =>
    (await s3.keys()).filter((key) => key !== foreign && key.endsWith(".kwb"));
  const inEtcd = (master: number): Promise<string> => h.etcdctl(master, "get", "/registry/secrets/default/precious");

  /** Waits for that many new archives, and returns their names. */
  async function nextArchives(count: number): Promise<string[]> {
    const before = await archives();
    const seen = new Set<string>();
    await h.eventually(async () => {
      for (const key of await archives()) if (!before.includes(key)) seen.add(key);
      return seen.size >= count;
    });
    return [...seen];
  }

  before(async () => {
    await s3.start();
    await s3.request("PUT", foreign, "", Buffer.from("not ours"));
    for (const [name, value] of Object.entries(s3.secrets)) process.env[`KUBEWRIGHT_SECRET_${name}`] = value;
    await site.run("apply", "-i", site.inputsFile);
    await h.kubectl(THIRD, "create", "secret", "generic", "precious", `--from-literal=value=${VALUE}`);
  });
  after(() => Promise.all([site.dispose(), fresh.dispose(), s3.stop(), h.removeHosts([SPARE])]));

  it("keeps its Secrets encrypted in etcd", async () => {
    assert.match(await inEtcd(THIRD), /k8s:enc:/);
    assert.ok(!(await inEtcd(THIRD)).includes(VALUE));
  });

  it("sends one archive a period from three masters, and prunes only its own", async () => {
    const periods = [...(await archives()), ...(await nextArchives(2))]
      .filter((key, index, all) => all.indexOf(key) === index)
      .map((key) => {
        const [, minute, second] = /(\d{8}T\d{4})(\d\d)Z/.exec(key)!;
        return `${minute} ${Math.floor(Number(second) / PERIOD)}`;
      });
    assert.equal(new Set(periods).size, periods.length, periods.join());
    await h.eventually(async () => assert.equal((await archives()).length, 3));
    assert.ok((await s3.keys()).includes(foreign));
  });

  it("goes on when a master is dead", async () => {
    await h.lab("remove", FIRST);
    const names = await nextArchives(2);
    const journals = await Promise.all(
      [SECOND, THIRD].map((host) => h.on(host, "journalctl -u kubewright-backup -o cat")),
    );
    assert.ok(journals.join().includes(`Sent ${names[0].split("/").at(-1)}`), journals.join());
  });

  it("lists the archives from a new home, and does not guess between two clusters", async () => {
    await h.lab("remove", SECOND, THIRD);
    await h.addHosts([SPARE]);
    const { backups } = await fresh.json<BackupList>("backups", "list", "-i", fresh.inputsFile);
    assert.deepEqual(backups.map(({ name }) => `clusters/lab/${name}`).sort(), (await s3.keys()).sort());
    assert.match((await fresh.fail("restore", "-i", fresh.inputsFile, "--from-s3", "--yes")).output, /of 2 clusters/);
    assert.deepEqual(await fresh.json("deployments", "list"), []);
    await s3.request("DELETE", foreign);
  });

  it("comes back with its Secrets on a new machine, although only that one can reach the storage", async () => {
    const proxy = createServer((_, response) => response.writeHead(403).end());
    proxy.on("connect", (_, socket) => socket.end("HTTP/1.1 403 Forbidden\r\n\r\n")).listen(0, "127.0.0.1");
    await once(proxy, "listening");
    const https_proxy = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    const env = { https_proxy, no_proxy: "", NO_PROXY: "" };
    const { status, output } = await fresh.spawn(["restore", "-i", fresh.inputsFile, "--from-s3", "--yes"], { env })
      .done;
    proxy.close();
    assert.equal(status, 0, output);
    assert.match(output, /by way of 10\.77\.0\.174/);
    assert.equal(atob(await h.kubectl(SPARE, "get", "secret", "precious", "-o", "jsonpath={.data.value}")), VALUE);
    assert.match(await inEtcd(SPARE), /k8s:enc:/);
    assert.deepEqual(await h.readyNodes(SPARE), [h.nameOf(SPARE)]);
  });

  it("then adds to the same archives, and is what its inputs say", async () => {
    await nextArchives(1);
    assert.match((await s3.keys()).join(), /restored-\d{8}T/);
    assert.equal(new Set((await archives()).map((key) => key.split("/")[2])).size, 1);
    assert.match((await fresh.run("status")).output, /Last good backup: \d+s old/);
    await fresh.run("plan", "-i", fresh.inputsFile);
  });

  it("keeps the archives at an uninstall, and never prints a secret", async () => {
    await fresh.run("uninstall", "--yes");
    assert.ok((await archives()).length >= 3);
    assert.equal(
      await h.on(
        SPARE,
        "find /etc /usr/local /var/lib /var/tmp /run -xdev -name '*kubewright-backup*' -o -name 'kubewright-archive*' -o -name backup.conf",
      ),
      "",
    );
    const printed = site.transcript() + fresh.transcript();
    for (const secret of Object.values(s3.secrets)) assert.ok(!printed.includes(secret));
  });
});
