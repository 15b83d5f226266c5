import type { Request, Response } from "express";
import type { BodyOf, ParamsOf, QueryOf, ResponseOf, Route } from "../../shared/api/route.ts";
import { invalid } from "../../shared/errors.ts";
import type { Json } from "../../shared/json.ts";
import type { Room, Stay } from "../../shared/room.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";
import type { Caller, Gatekeeper } from "./auth.ts";
import type { Bodies, Body } from "./bodies.ts";
import type { Listeners } from "./listeners.ts";
import type { Rates } from "./rates.ts";
import type { Watchers } from "./watchers.ts";

export interface IngressContext extends Runtime {
  gatekeeper: Gatekeeper;
  rates: Rates;
  bodies: Bodies;
  /** For the requests whose body or run is heavy. */
  heavyWork: Room;
  watchers: Watchers;
  listeners: Listeners;
}

/** What every request comes with. */
interface Visit {
  context: IngressContext;
  /** The body as it arrived. */
  sent: Body;
  stay: Stay;
  request: Request;
  response: Response;
}

/** A request with a key. */
export interface Asking extends Visit {
  caller: Caller;
}

/** A request that has passed its route's checks. */
export interface Checked<R extends Route> extends Visit {
  caller: R["scope"] extends "public" ? undefined : Caller;
  params: ParamsOf<R>;
  query: QueryOf<R>;
  body: R["signed"] extends true ? Buffer : BodyOf<R>;
  /** The body before any default was filled in. */
  written: Json;
}

export type Handler<R extends Route> = (
  checked: Checked<R>,
) => Promise<R["lines"] extends true ? AsyncIterable<ResponseOf<R>> : ResponseOf<R>>;

export type Handlers<Routes extends Record<string, Route>> = { [Name in keyof Routes]: Handler<Routes[Name]> };

export function idempotencyKeyOf(request: Request): string | undefined {
  const key = request.get("idempotency-key");
  if (key === "") throw invalid({ field: "Idempotency-Key", message: "is empty: give it a value, or leave it out" });
  return key;
}
