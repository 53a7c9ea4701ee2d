/** Where the machine that runs kubewright gets pinned files, such as Helm and the manifests of networks. */
import * as z from "zod";
import { setting } from "./define.js";
import { text } from "./values.js";

const mirror = text
  .refine((url) => !url || (/^https?:\/\/[^\s?#]+$/.test(url) && URL.canParse(url)), "must be an http or https URL")
  .refine((url) => !/^\w+:\/\/[^/]*@/.test(url), "must not hold credentials")
  .transform((url) => url.replace(/\/+$/, ""));

export const downloadInputs = {
  download_mirror: setting(mirror, {
    default: "",
    description:
      "A server that has each pinned download, such as Helm or a network's manifest, at URL/HOST/PATH of its own address.",
  }),
};

export const downloadSchema = z.object(downloadInputs);
