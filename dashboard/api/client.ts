import type { Problem } from "./resources.js";

export const API = "/api/v3.1";

export class ApiError extends Error {
  constructor(
    message: string,
    /** 0 when the server did not answer. */
    readonly status: number,
    readonly problem?: Problem,
  ) {
    super(message);
  }
}

let csrfToken = "";
let onSignedOut = (): void => undefined;

export function openSession(token: string, onEnd: () => void): void {
  csrfToken = token;
  onSignedOut = onEnd;
}

/** A tag for templates that encodes each value, so that an id cannot change which path is meant. */
export function url(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw({ raw: parts }, ...values.map((value) => encodeURIComponent(value)));
}

export async function request<T>(method: string, path: string, body?: object): Promise<T> {
  const headers = new Headers({ "X-CSRF-Token": csrfToken });
  if (body) headers.set("Content-Type", body instanceof File ? "application/octet-stream" : "application/json");
  const content = body instanceof File ? body : JSON.stringify(body);
  let response: Response;
  let text: string;
  try {
    response = await fetch(API + path, { method, headers, body: content });
    text = await response.text();
  } catch {
    throw new ApiError("The server does not answer.\nCheck that kubewright serve is running.", 0);
  }
  if (response.ok) return (text ? JSON.parse(text) : undefined) as T;
  if (response.status === 401 && path !== "/session") onSignedOut();
  throw refusal(response.status, text);
}

function refusal(status: number, text: string): ApiError {
  try {
    const { message, problem } = JSON.parse(text) as { message: string; problem?: Problem };
    return new ApiError(message, status, problem);
  } catch {
    // A proxy in front of the server answers in HTML.
    return new ApiError(`The server answered with status ${status}.`, status);
  }
}

export function get<T>(path: string): Promise<T> {
  return request<T>("GET", path);
}

export interface Page<T> {
  items: T[];
  metadata: { pagination: { total: number } };
}

/** Every item of a list, however many pages that takes. */
export async function list<T>(path: string): Promise<T[]> {
  const items: T[] = [];
  for (;;) {
    const page = await get<Page<T>>(`${path}${path.includes("?") ? "&" : "?"}_offset=${items.length}`);
    items.push(...page.items);
    if (page.items.length === 0 || items.length >= page.metadata.pagination.total) return items;
  }
}

export function asApiError(error: unknown): ApiError {
  return error instanceof ApiError ? error : new ApiError(error instanceof Error ? error.message : String(error), 0);
}
