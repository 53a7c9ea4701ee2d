import { ZodError } from "zod";
import { isKubewrightError, KubewrightError, messageOf, type Problem } from "../../plugin/errors.js";

/** Cloudify's shape, and the problem behind it for the dashboard. */
export interface ErrorBody {
  message: string;
  error_code: string;
  server_traceback: null;
  problem?: Problem;
}

/** `cfy` chooses its exception by these codes. Any other problem is the request's fault too, and gets a 400. */
const CLOUDIFY_ERRORS: Record<string, [status: number, code: string]> = {
  unauthorized: [401, "unauthorized_error"],
  forbidden: [403, "forbidden_error"],
  "not-found": [404, "not_found_error"],
  "already-exists": [409, "conflict_error"],
  "archive-too-large": [413, "invalid_blueprint_error"],
  "too-many-attempts": [429, "too_many_requests_error"],
  "state-damaged": [500, "internal_server_error"],
  "state-unusable": [500, "internal_server_error"],
  "state-disk-full": [507, "internal_server_error"],
  "not-offered": [501, "not_implemented_error"],
  "in-use": [400, "dependent_exists_error"],
  "execution-running": [400, "existing_running_execution_error"],
  "unknown-workflow": [400, "nonexistent_workflow_error"],
  "workflow-unavailable": [400, "unavailable_workflow_error"],
  "bad-parameters": [400, "illegal_execution_parameters_error"],
  "illegal-action": [400, "illegal_action_error"],
  "missing-secret": [400, "unknown_deployment_secret_error"],
  "missing-input": [400, "missing_required_deployment_input_error"],
  "unknown-input": [400, "unknown_deployment_input_error"],
  "constraint-violated": [400, "constraint_error"],
  "invalid-blueprint": [400, "invalid_blueprint_error"],
  "bad-archive": [400, "invalid_blueprint_error"],
  "invalid-yaml": [400, "invalid_blueprint_error"],
  "limit-exceeded": [400, "invalid_blueprint_error"],
};

const REFUSALS: Record<number, string> = {
  413: "The request is too large.",
  415: "The request must be JSON, or an archive where one is expected.",
};

function inPlainWords(issue: ZodError["issues"][number]): string {
  if (issue.message.startsWith("must ") || issue.code === "custom") return issue.message;
  if (issue.code === "invalid_type") return `must be given, as a value of the type ${issue.expected}`;
  if (issue.code === "invalid_value") return `must be one of ${issue.values.map(String).join(", ")}`;
  if (issue.code === "unrecognized_keys") return `cannot have ${issue.keys.join(", ")}`;
  if (issue.code === "too_big") return `must be at most ${issue.maximum}`;
  if (issue.code !== "too_small") return "is not valid";
  return issue.origin === "string" ? "must not be empty" : `must be at least ${issue.minimum}`;
}

export function describeError(error: unknown): { status: number; body: ErrorBody } {
  const answer = (status: number, error_code: string, message: string, problem?: Problem) => ({
    status,
    body: { message, error_code, server_traceback: null, problem },
  });
  if (isKubewrightError(error)) {
    const [status, code] = CLOUDIFY_ERRORS[error.problem.code] ?? [400, "bad_parameters_error"];
    return answer(status, code, error.message, error.problem);
  }
  if (error instanceof ZodError) {
    const issues = error.issues.map((issue) => `${issue.path.join(".") || "The request"} ${inPlainWords(issue)}.`);
    return answer(400, "bad_parameters_error", issues.join("\n"));
  }
  // Fastify's own refusals, such as a body that is too large, carry their status.
  const status = (error as { statusCode?: number } | null)?.statusCode ?? 500;
  if (status < 500)
    return answer(
      status,
      status === 403 ? "forbidden_error" : "bad_parameters_error",
      REFUSALS[status] ?? messageOf(error),
    );
  return answer(500, "internal_server_error", "The server failed. Its standard error has the cause.");
}

export function notOffered(what: string): KubewrightError {
  return new KubewrightError({
    code: "not-offered",
    message: `${what} is not offered by kubewright serve.`,
    advice: "docs/serve.md lists the part of Cloudify's API that is.",
  });
}
