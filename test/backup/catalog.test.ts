import assert from "node:assert/strict";
import fc from "fast-check";
import { chooseBackup } from "../../plugin/backup/catalog.js";
import { judgeBackups } from "../../plugin/backup/report.js";
import { queryOf, sha256, signedHeaders } from "../../plugin/backup/signature.js";
import { parseListing } from "../../plugin/backup/storage.js";
import { backupsSetting, regionOf } from "../../plugin/settings/backups.js";

const SEEDED = { seed: 19, numRuns: 200 };

describe("the input backups", () => {
  const s3 = (given: object) => backupsSetting.parse({ s3: { endpoint: "s3.test", bucket: "store", ...given } }).s3!;

  it("is off by default, and takes an endpoint and a prefix as people write them", () => {
    assert.equal(backupsSetting.parse(undefined).s3, undefined);
    assert.equal(s3({}).endpoint, "https://s3.test");
    assert.equal(s3({ endpoint: " HTTPS://S3.test:443/ " }).endpoint, "https://s3.test");
    assert.equal(s3({ endpoint: "http://[fd00::1]:9000" }).endpoint, "http://[fd00::1]:9000");
    assert.deepEqual(
      ["", "/", "a", "/a//b/", 2030].map((prefix) => s3({ prefix }).prefix),
      ["", "", "a/", "a/b/", "2030/"],
    );
  });

  it("takes the region from an AWS endpoint", () => {
    const hosts = ["s3.eu-west-1.amazonaws.com", "s3.dualstack.us-gov-west-1.amazonaws.com", "s3.amazonaws.com"];
    assert.deepEqual(
      hosts.map((endpoint) => regionOf(s3({ endpoint }))),
      ["eu-west-1", "us-gov-west-1", "us-east-1"],
    );
    assert.equal(regionOf(s3({ region: "auto" })), "auto");
  });

  it("refuses a schedule without storage, and storage that is malformed", () => {
    assert.throws(() => backupsSetting.parse({ schedule: "daily" }), /is needed, with an endpoint/);
    const faults = [
      ...["s3://store", "https://s3.test/store", "https://me:pw@s3.test", ""].map((endpoint) => ({ endpoint })),
      ...["a b", "a/../b", "a&b"].map((prefix) => ({ prefix })),
      { bucket: "store/site" },
      { secret_key: "inline" },
      { ca_file: "ca.crt", ca_secret: "ca" },
      { endpoint: "192.0.2.1:9000", path_style: false },
    ];
    for (const fault of faults) assert.throws(() => s3(fault), { name: "ZodError" }, JSON.stringify(fault));
  });

  it("accepts only what needs no escape in a URL", () => {
    const text = fc.oneof(fc.string(), fc.webUrl(), fc.stringMatching(/^[a./]{0,8}$/));
    const property = fc.property(text, text, (endpoint, prefix) => {
      for (const given of [{ endpoint }, { prefix }]) {
        const found = backupsSetting.safeParse({ s3: { endpoint: "s3.test", bucket: "b", ...given } }).data?.s3;
        const url = found && `${found.endpoint}/b/${found.prefix}`;
        if (url) assert.equal(new URL(url).href, url);
      }
    });
    fc.assert(property, SEEDED);
  });
});

describe("a request to S3", () => {
  it("has the signature of the example in S3's manual", () => {
    const signer = {
      region: "us-east-1",
      accessKey: "AKIAIOSFODNN7EXAMPLE",
      secretKey: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
    };
    const query = queryOf({ prefix: "J", "max-keys": "2" });
    const request = { method: "GET", host: "examplebucket.s3.amazonaws.com", path: "/", query };
    const { authorization } = signedHeaders(signer, { ...request, time: "20130524T000000Z", payload: sha256("") });
    assert.match(authorization, /Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7$/);
  });
});

describe("a bucket's listing", () => {
  const listing = (keys: string[]): string =>
    `<ListBucketResult>${keys.map((key) => `<Contents><Key>${key}</Key><Size>7</Size></Contents>`).join("")}`;

  it("gives the archives, whatever else the bucket holds", () => {
    const name = "one/20300102T030405Z-0123abcd.kwb";
    const near = [`p/deep/${name}`, `q/${name}`, "p/one/20301302T030405Z-0123abcd.kwb"];
    const property = fc.property(fc.array(fc.string()), (keys) =>
      assert.deepEqual(parseListing(listing([...keys, ...near, `p/${name}`]), "p/").archives, [
        { name, series: "one", takenAt: "2030-01-02T03:04:05.000Z", bytes: 7 },
      ]),
    );
    fc.assert(property, SEEDED);
  });

  it("is not taken from a web page", () => assert.throws(() => parseListing("<html>Sign in</html>", ""), /as S3/));
});

describe("the choice of a backup", () => {
  const all = ["drill/3", "prod/2", "prod/1"].map((name) => ({
    name,
    series: name.split("/")[0],
    takenAt: "",
    bytes: 1,
  }));
  const choose = (wanted: string, own: string[], from = all): string => chooseBackup(from, wanted, own, "there").name;

  it("is this cluster's newest, or the named one", () => {
    assert.equal(choose("newest", ["prod"]), "prod/2");
    assert.equal(choose("newest", ["new-copy", "prod"]), "prod/2");
    assert.equal(choose("newest", [], all.slice(1)), "prod/2");
    assert.deepEqual([choose("prod/1", []), choose("3", ["prod"])], ["prod/1", "drill/3"]);
  });

  it("is never a guess", () => {
    assert.throws(() => choose("newest", []), /of 2 clusters.*\n {2}drill\/3\n {2}prod\/2\n/);
    assert.throws(() => choose("newest", ["other"]), /No backup there is of this cluster/);
    assert.throws(() => choose("4", []), { code: "backup-not-found" });
    assert.throws(() => choose("newest", [], []), /There is no backup there/);
  });
});

describe("the masters' notes of backups", () => {
  const notes = (age: number | undefined, overdue: boolean, failedAgo?: number) => ({
    address: "m",
    last: age === undefined ? undefined : { age, name: `${age}` },
    overdue,
    failures: failedAgo === undefined ? [] : [{ age: failedAgo, cause: `${failedAgo}` }],
  });

  it("follow the master that knows the newest archive, and drop failures from before it", () => {
    const expected = { name: "60", ageSeconds: 60, overdue: false, failures: ["m: 10"] };
    assert.deepEqual(judgeBackups([notes(9e5, true, 100), notes(60, false, 10)]), expected);
  });

  it("are overdue although a new master has missed nothing yet", () => {
    assert.equal(judgeBackups([notes(undefined, false), notes(9e5, true)])?.overdue, true);
    assert.equal(judgeBackups([notes(undefined, false), notes(undefined, true)])?.overdue, true);
  });
});
