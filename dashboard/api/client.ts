import type { Problem, Role, Session } from "./resources.js";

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

const SIGNED_OUT: Session = { csrf_token: null, user: null, oidc: false };
export const ROLES: Role[] = ["viewer", "operator", "admin"];

let session = SIGNED_OUT;
let onSession: (session: Session) => void = () => undefined;

export function watchSession(listener: (session: Session) => void): void {
  onSession = listener;
}

export function enterSession(next: Session): void {
  session = next;
  onSession(next);
}

/** Tabs share one cookie, so another tab may have replaced or ended the session. */
export async function refreshSession(): Promise<void> {
  const before = session;
  const next = await get<Session>("/session");
  if (session === before && (before === SIGNED_OUT || JSON.stringify(next) !== JSON.stringify(before)))
    enterSession(next);
}

/** This only decides what the page offers. The server checks each request. */
export function hasRole(role: Role): boolean {
  return session.user !== null && ROLES.indexOf(session.user.role) >= ROLES.indexOf(role);
}

/** A tag for templates that encodes each value, so that an id cannot change which path is meant. */
export function url(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw({ raw: parts }, ...values.map((value) => encodeURIComponent(value)));
}

export async function request<T>(method: string, path: string, body?: object): Promise<T> {
  const used = session;
  const headers = new Headers({ "X-CSRF-Token": used.csrf_token ?? "" });
  if (body) headers.set("Content-Type", body instanceof File ? "application/octet-stream" : "application/json");
  const content = body instanceof File ? body : JSON.stringify(body);
  let response: Response;
  let text: string;
  try {
    response = await fetch(API + path, { method, headers, body: content });
    text = await response.text();
  } catch {
    throw new ApiError("The server does not answer.\nCheck your connection, and that the server is running.", 0);
  }
  if (response.ok) return (text ? JSON.parse(text) : undefined) as T;
  const mayBeStale = response.status === 401 || response.status === 403;
  if (mayBeStale && used.user && !(method === "GET" && path === "/session")) await refreshSession();
  const isRenewed = session.csrf_token !== used.csrf_token && session.user?.name === used.user?.name;
  if (response.status === 403 && isRenewed) return request(method, path, body);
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
