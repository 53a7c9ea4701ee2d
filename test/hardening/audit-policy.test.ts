import fc from "fast-check";
import { dump } from "js-yaml";
import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { isKubewrightError } from "../../plugin/errors.js";
import {
  DEFAULT_POLICY,
  parsePolicy,
  type Policy,
  withoutConfidentialBodies,
} from "../../plugin/hardening/audit-policy.js";

interface Request {
  verb: string;
  group: string;
  resource: string;
  name: string;
}

/** Matches as the audit policy's reference describes: the first rule decides, and an empty list matches all. */
function levelOf({ rules }: Policy, { verb, group, resource, name }: Request): string {
  const [main, sub] = resource.split("/");
  const patterns = [resource, "*", `${main}/*`, ...(sub ? [`*/${sub}`] : [])];
  const allows = <T>(list: T[] | null | undefined, test: (item: T) => boolean): boolean =>
    !list?.length || list.some(test);
  const found = rules.find(
    (rule) =>
      !rule.nonResourceURLs?.length &&
      allows(rule.verbs, (each) => each === verb) &&
      allows(
        rule.resources,
        (each) =>
          (each.group ?? "") === group &&
          allows(each.resources, (pattern) => patterns.includes(pattern)) &&
          allows(each.resourceNames, (given) => given === name),
      ),
  );
  return found?.level ?? "None";
}

const CONFIDENTIAL = [
  { group: "", resource: "secrets" },
  { group: "", resource: "serviceaccounts/token" },
  { group: "authentication.k8s.io", resource: "tokenreviews" },
];
const OTHERS = ["pods", "pods/log", "serviceaccounts"].map((resource) => ({ group: "", resource }));

describe("an audit policy of the user's", () => {
  it("logs the same requests as before, and only Secrets and tokens lose their bodies", () => {
    const patterns = [
      "*",
      "secrets",
      "secrets/*",
      "*/token",
      "serviceaccounts",
      "serviceaccounts/*",
      "tokenreviews",
      "pods",
    ];
    const group = fc.constantFrom("", undefined, "authentication.k8s.io", "apps");
    const resources = fc.oneof(
      fc.record({ group }),
      fc.record({ group, resources: fc.subarray(patterns, { minLength: 1 }), resourceNames: fc.subarray(["a"]) }),
    );
    const rule = fc.record({
      level: fc.constantFrom("None", "Metadata", "Request", "RequestResponse"),
      verbs: fc.subarray(["get", "create"]),
      resources: fc.array(resources, { maxLength: 2 }),
    });
    const check = fc.property(fc.array(rule, { minLength: 1, maxLength: 4 }), (rules) => {
      const given = { ...DEFAULT_POLICY, rules };
      const guarded = parsePolicy(dump(withoutConfidentialBodies(given), { skipInvalid: true }), "policy.yaml");
      for (const target of [...CONFIDENTIAL, ...OTHERS]) {
        for (const request of [
          { ...target, verb: "get", name: "a" },
          { ...target, verb: "create", name: "b" },
        ]) {
          const asked = levelOf(given, request);
          const isCut = CONFIDENTIAL.includes(target) && asked.startsWith("Request");
          assert.equal(levelOf(guarded, request), isCut ? "Metadata" : asked);
        }
      }
    });
    fc.assert(check, { seed: 1, numRuns: 200 });
  });

  it("is refused with the place of its fault", () => {
    const head = "apiVersion: audit.k8s.io/v1\nkind: Policy\n";
    const cases: [string, RegExp][] = [
      ["", /holds 0/],
      [`${head}rules: [`, /in line \d/],
      [`${head}rules: []`, /rules: is empty/],
      [`${head}rules: [{level: All}]`, /rules.0.level: /],
      [`${head}rules: [{level: None, verb: [get]}]`, /did you mean verbs/],
      [`${head}rules: [{level: None, namespaces: [a], nonResourceURLs: [/a]}]`, /excludes/],
    ];
    for (const [text, message] of cases) assert.throws(() => parsePolicy(text, "policy.yaml"), message);
  });

  it("is read or refused, wherever it is damaged", () => {
    const text = dump(DEFAULT_POLICY);
    const check = fc.property(fc.nat(text.length), fc.nat(20), fc.string({ maxLength: 4 }), (at, cut, junk) => {
      try {
        assert.ok(parsePolicy(text.slice(0, at) + junk + text.slice(at + cut), "policy.yaml").rules.length > 0);
      } catch (error) {
        if (!isKubewrightError(error, "bad-setting")) throw error;
      }
    });
    fc.assert(check, { seed: 1, numRuns: 200 });
  });
});
