// The only module that talks to the studio.

import { createParser } from "eventsource-parser";
import { withoutCommandLine } from "../lib/format";
import type { Answer, Argument, Method, Path, Request } from "./routes";

type Params = Record<string, string | number | boolean | readonly string[] | null | undefined>;

const TOKEN_KEY = "loopscope-token";

/** What went wrong and what to do about it, in the studio's words. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly kind: string,
    readonly hint?: string | null,
    /** The request's field that is wrong, such as `base_url` or `configs[1]`. */
    readonly field?: string,
  ) {
    super(message);
  }
}

/** `error`, if it is about one of these fields of the request. */
export function failureOf(error: Error | null, ...fields: string[]): Failure | null {
  if (!(error instanceof Failure)) return null;
  return error.field?.split(/[.[]/).some((part) => fields.includes(part)) ? error : null;
}

/** Moves the token out of the address, so that it stays out of the history and of copied links. */
export function takeToken(): void {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  // Local storage is kept per origin and port, so a link opened in a new tab works too.
  localStorage.setItem(TOKEN_KEY, token);
  history.replaceState(null, "", location.pathname + location.search);
}

export function withParams(path: string, params: Params = {}): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (value == null || value === "") continue;
    for (const each of [value].flat()) query.append(name, String(each));
  }
  const text = query.toString();
  return text ? `${path}?${text}` : path;
}

async function fetchApi(path: string, init: RequestInit, type?: string): Promise<Response> {
  const headers: Record<string, string> = {
    Authorization: `Bearer ${localStorage.getItem(TOKEN_KEY) ?? ""}`,
  };
  if (type) headers["Content-Type"] = type;
  let response: Response;
  try {
    response = await fetch(`/api${path}`, { ...init, headers });
  } catch (cause) {
    if (init.signal?.aborted) throw cause;
    throw new Failure(
      "The studio does not answer.",
      "unreachable",
      "Start Loopscope again and open the address that it prints.",
    );
  }
  if (response.ok) return response;
  const error = await response.json().catch(() => ({}));
  throw new Failure(
    withoutCommandLine(error.message ?? `The studio answered with status ${response.status}.`),
    error.kind ?? "failed",
    error.hint && withoutCommandLine(error.hint),
    error.field,
  );
}

/** A request whose types were checked against its route. */
export interface Checked {
  query?: unknown;
  body?: unknown;
  signal?: AbortSignal;
}

export function address(path: string, query: unknown): string {
  return withParams(path, query as Params | undefined);
}

/** A file is sent as it is, and any other body as JSON. */
function fetchChecked(method: Method, path: string, request: Checked = {}): Promise<Response> {
  const { query, body, signal } = request;
  if (body === undefined) return fetchApi(address(path, query), { method, signal });
  const [content, type] =
    body instanceof Blob
      ? [body, "application/octet-stream"]
      : [JSON.stringify(body), "application/json"];
  return fetchApi(address(path, query), { method, body: content, signal }, type);
}

/** For this folder's functions, whose own signatures check the types. Views use `send`. */
export async function sendChecked<T>(method: Method, path: string, request?: Checked): Promise<T> {
  const text = await (await fetchChecked(method, path, request)).text();
  return (text ? JSON.parse(text) : null) as T;
}

/** The paths whose answer is a `T`. */
type Giving<M extends Method, T, P = Path<M>> = P extends string
  ? Answer<M, P> extends T
    ? P
    : never
  : never;

/** Calls a route that answers with JSON. */
export function send<M extends Method, P extends Path<M>>(
  method: M,
  path: P,
  ...[request]: Argument<Request<M, P>>
): Promise<Answer<M, P>> {
  return sendChecked(method, path, request);
}

/** Calls a route that answers with a file. */
export async function fetchFile<P extends Giving<"POST", Blob>>(
  path: P,
  request: Request<"POST", P>,
): Promise<Blob> {
  return (await fetchChecked("POST", path, request)).blob();
}

type Streamed<P> = Answer<"GET", P> extends AsyncIterable<infer Item> ? Item : never;

/** Reads server-sent events until the stream ends. `EventSource` cannot send the token. */
export async function stream<P extends Giving<"GET", AsyncIterable<unknown>>>(
  path: P,
  listener: { opened: () => void; received: (data: Streamed<P>) => void },
  signal: AbortSignal,
): Promise<void> {
  const reader = (await fetchApi(path, { signal })).body?.getReader();
  if (!reader) return;
  listener.opened();
  const decoder = new TextDecoder();
  const parser = createParser({ onEvent: ({ data }) => listener.received(JSON.parse(data)) });
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    parser.feed(decoder.decode(chunk.value, { stream: true }));
  }
}
