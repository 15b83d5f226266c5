import type { Request, Response } from "express";
import type { BodyOf, ParamsOf, QueryOf, ResponseOf, Route } from "../../shared/api/route.ts";
import type { Json } from "../../shared/json.ts";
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
  watchers: Watchers;
  listeners: Listeners;
}

/** A request that has passed its route's checks. */
export interface Checked<R extends Route> {
  context: IngressContext;
  caller: R["scope"] extends "public" ? undefined : Caller;
  params: ParamsOf<R>;
  query: QueryOf<R>;
  body: R["signed"] extends true ? Buffer : BodyOf<R>;
  /** The body before any default was filled in. */
  written: Json;
  /** The body as it arrived. */
  sent: Body;
  request: Request;
  response: Response;
}

export type Handler<R extends Route> = (
  checked: Checked<R>,
) => Promise<R["lines"] extends true ? AsyncIterable<ResponseOf<R>> : ResponseOf<R>>;

export type Handlers<Routes extends Record<string, Route>> = { [Name in keyof Routes]: Handler<Routes[Name]> };
