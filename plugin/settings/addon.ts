/** The properties of Ingress and Addon nodes. */
import * as z from "zod";
import { IMAGES } from "../versions.js";
import { chartProperties } from "./chart.js";
import { setting } from "./define.js";
import { flag, matching, text } from "./values.js";

const name = text.refine(Boolean, "is empty");

export const manifestSource = z.strictObject({
  file: name.optional().describe("A local file."),
  url: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe("An http or https URL."),
  url_secret: name.optional().describe("The secret that holds the URL."),
  secret: name.optional().describe("The secret that holds the manifest."),
  sha256: matching(/^[0-9a-f]{64}$/i, "must be 64 hexadecimal digits")
    .optional()
    .describe("The checksum that it must have."),
});

const manifest = manifestSource
  .extend({ object: z.looseObject({}).optional().describe("One Kubernetes object, written in place.") })
  .refine(
    ({ file, url, url_secret, secret, object }) => [file, url, url_secret, secret, object].filter(Boolean).length === 1,
    "needs exactly one of file, url, url_secret, secret and object",
  );

export const ingressProperties = {
  pool: setting(z.string(), { description: "The pool whose nodes run it." }),
  enabled: setting(flag, { default: true, description: "Whether it runs." }),
  image: setting(matching(/^\S+$/, "must name an image"), { default: IMAGES.traefik, description: "Traefik's image." }),
};

export const addonProperties = {
  name: setting(text, { default: "", description: "The add-on's name in the list addons." }),
  namespace: setting(matching(/^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)?$/, "must be the name of a namespace"), {
    default: "",
    description:
      "The namespace of the release, and of objects that name none. It is created if it is missing, and never deleted.",
  }),
  enabled: setting(flag, { default: true, description: "Whether it is applied." }),
  builtin: setting(text, { default: "", description: "The name of an add-on that kubewright renders itself." }),
  manifests: setting(z.array(manifest), {
    default: [],
    type: "any",
    description: "The manifests to apply. Each has one of file, url, url_secret, secret and object.",
  }),
  ...chartProperties,
  prune_unasked: setting(flag, {
    default: false,
    description:
      "Whether real Cloudify, which cannot ask first, may delete what is dropped from the manifests or the chart.",
  }),
};
