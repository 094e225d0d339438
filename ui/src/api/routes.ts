// What each route takes and gives, looked up in the table that is generated from the server.

import type { PathValues, Routes } from "./types";

export type Method = keyof Routes;

declare const ROUTE: unique symbol;

/** A path whose places are filled in. The compiler still knows which route it is. */
type Filled<Route> = string & { readonly [ROUTE]: Route };

/** Fills in a route's places, as in `apiPath("/runs/{id}/steps/{step}", id, 3)`. */
export function apiPath<Route extends keyof PathValues>(
  route: Route,
  ...values: PathValues[Route]
): Filled<Route> {
  const left: (string | number)[] = [...values];
  return route.replace(/\{\w+\}/g, () => encodeURIComponent(left.shift() ?? "")) as Filled<Route>;
}

type PathOf<Route> = Route extends keyof PathValues ? Filled<Route> : Route;

/** The paths that take this method. They start after `/api`. */
export type Path<M extends Method> = PathOf<keyof Routes[M]> & string;

type RouteOf<P> = P extends Filled<infer Route> ? Route : P;
type Lookup<Table, Key> = Key extends keyof Table ? Table[Key] : never;
type Part<M extends Method, P, Name> = Lookup<Lookup<Routes[M], RouteOf<P>>, Name>;

/** An optional parameter may also be null, and is then left out. */
type OrNull<T> = { [Name in keyof T]: T[Name] | (undefined extends T[Name] ? null : never) };

export type Answer<M extends Method, P> = Part<M, P, "answer">;
export type Body<M extends Method, P> = Part<M, P, "body">;
export type Query<M extends Method, P> = OrNull<Part<M, P, "query">>;

/** Whether `T` is satisfied by nothing at all. */
type IsOptional<T> = undefined extends T ? true : object extends T ? true : false;

/** An argument that can be left out if nothing in it is required. */
export type Argument<T> = IsOptional<T> extends true ? [value?: T] : [value: T];

/** The body and the parameters of a request. */
export type Request<M extends Method, P> = { signal?: AbortSignal } & (undefined extends Body<M, P>
  ? { body?: undefined }
  : { body: Body<M, P> }) &
  (IsOptional<Query<M, P>> extends true ? { query?: Query<M, P> } : { query: Query<M, P> });
