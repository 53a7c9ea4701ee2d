import * as z from "zod";
import { VIEWER } from "../auth/roles.js";
import { Many, page, Paging } from "../http/listing.js";
import { refuseOptions } from "../http/requests.js";
import type { Routes } from "./route.js";

const Query = Paging.extend({
  deployment_id: z.string().optional(),
  execution_id: z.string().optional(),
  type: Many.pipe(z.array(z.enum(["cloudify_event", "cloudify_log"]))).default([]),
  /** Not Cloudify's: only events with a greater id. */
  after: z.coerce.number().int().optional(),
}).loose();

export const eventRoutes: Routes = (api, { events }) => {
  api.get("/events", VIEWER, (request) => {
    const query = Query.parse(request.query);
    refuseOptions(query, ["_range", "message.text", "execution_group_id"]);
    const filter = {
      deploymentId: query.deployment_id,
      executionId: query.execution_id,
      type: query.type.length === 1 ? query.type[0] : undefined,
      after: query.after,
    };
    // Events have one order, that of their arrival, which is what lets `cfy` follow them by offset.
    const descending = query._sort[0]?.startsWith("-");
    const items = events.list(filter, { offset: query._offset, size: query._size, descending });
    return page(items, events.count(filter), query);
  });
};
