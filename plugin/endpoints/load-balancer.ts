import { parseEndpoint } from "../settings/ranges.js";
import type { EndpointKind } from "./endpoint.js";

/** The user's own load balancer or DNS name, from `control_plane_endpoint`. It needs nothing on the nodes. */
export const loadBalancer: EndpointKind = {
  isChosen: ({ settings }) => settings.control_plane_endpoint !== "",
  address: ({ settings }) => parseEndpoint(settings.control_plane_endpoint),
};
