import type { Tokens } from "../protocols/protocol.ts";
import { type ScriptHost, script } from "./lua.ts";
import { METER } from "./meter.ts";
import { type Called, LINE, PACE_MS, PAGE, type SideLine, type Waiter } from "./side-lines.ts";

/** A provider's line, and what it takes in a minute. */
export interface Gate {
  line: SideLine;
  limits: { requests?: number; tokens?: number };
}

/** What is known of a call beforehand, in tokens. */
export interface Size {
  input: number;
  maxOutput?: number;
}

export interface Permit {
  /** The call must not leave sooner. Only so do calls keep their pace, however unevenly their runs are woken. */
  waitMs: number;
  /** When it leaves, by Redis's clock. */
  at: number;
  tokens: number;
}

/** A run is let in this long before its call may leave, which is time for it to get through the queue. */
const LEAD_MS = 300;
/** Runs that were called and then arrive in a heap wait no longer than this many leads. The others return to the line. */
const LEADS_OF_PATIENCE = 3;
/** No more are called while a page of those called in this time have yet to arrive: the workers are behind. */
const ARRIVAL_MS = 5_000;
const CALL_LASTS_MS = 600_000;
/** A provider is strained for this long after the pause of its last 429, and then until its line is empty. */
const QUIET_MS = 30_000;

type AtGate = Gate & { sleepers?: number };

const LEAD = `
local function lead(tokens) return math.max(math.min(gapAfter(tokens) * ask.sleepers, ${LEAD_MS}), ${PACE_MS}) end`;

const take = script<AtGate & { waiter: Waiter; size: Size }, string | null>(
  LINE,
  METER,
  LEAD,
  `
local tokens = expected(ask.size)
local wasCalled = redis.call("ZREM", key("called"), ask.waiter.id) == 1
local at = earliest(tokens, 0)
local turn = earliest(tokens, meter.promised)
local mayGo = wasCalled and at <= now + ${LEADS_OF_PATIENCE} * lead(tokens) or isEmpty() and turn <= now + lead(tokens)
if not mayGo then
  join(ask.waiter)
  redis.call("HSET", key("sizes"), ask.waiter.id, cmsgpack.pack(ask.size))
  return nil
end
local gap = depart(tokens, at)
if not wasCalled then meter.promised = turn + gap end
save()
return cjson.encode({waitMs = at - now, at = math.floor(at), tokens = tokens})`,
);

const call = script<AtGate, Called[] | null>(
  LINE,
  METER,
  LEAD,
  `
if not isLimited and not isStrained then return nil end
if isStrained then redis.call("ZADD", strained, "GT", now + ${ARRIVAL_MS}, ask.line) end
redis.call("ZREMRANGEBYSCORE", key("called"), "-inf", now - ${CALL_LASTS_MS})
local onTheirWay = redis.call("ZCOUNT", key("called"), now - ${ARRIVAL_MS}, "+inf")
local called = callWhile(${PAGE} - onTheirWay, function(id)
  local tokens = expected(cmsgpack.unpack(redis.call("HGET", key("sizes"), id)))
  local turn = earliest(tokens, meter.promised)
  if turn > now + lead(tokens) then return false end
  meter.promised = turn + gapAfter(tokens)
  redis.call("ZADD", key("called"), now, id)
  redis.call("PEXPIRE", key("called"), ${CALL_LASTS_MS})
  return true
end)
save()
return called`,
);

const forgo = script<Gate & { ids: string[] }>(
  LINE,
  METER,
  `
redis.call("ZREM", key("called"), unpack(ask.ids))
meter.promised = 0
save()`,
);

const settle = script<Gate & { permit: Permit; size: Size; used: Tokens }>(
  LINE,
  METER,
  `
correct(ask.permit, capped(ask.used.input + ask.used.output))
if ask.used.input > 0 then learn(ask.size, ask.used) end
save()`,
);

// Calls that were let go together draw 429s together, and slow the pace once.
const strain = script<Gate & { grantedAt: number; pauseMs: number }>(
  LINE,
  METER,
  `
if not isStrained or ask.grantedAt > meter.struck then strike() end
meter.resume = math.max(meter.resume, now + ask.pauseMs)
redis.call("ZADD", strained, meter.resume + ${QUIET_MS}, ask.line)
save()`,
);

const listStrained = script<object, SideLine[]>(`
redis.call("ZREMRANGEBYSCORE", prefix .. ":strained", "-inf", now)
return redis.call("ZRANGE", prefix .. ":strained", 0, -1)`);

/** Leave to call a provider, shared by all workers. Every method throws while Redis is away. */
export class Permits {
  readonly #host: ScriptHost;
  readonly #sleepers: number;

  /** Calls that wait to leave keep their worker's slots, so about a quarter of `slots` at most are let in early. */
  constructor(host: ScriptHost, slots: number) {
    this.#host = host;
    this.#sleepers = slots / 4;
  }

  /** A permit, if there is room and the run has been called or nobody waits. Otherwise the run is put in line. */
  async take(gate: Gate, waiter: Waiter, size: Size): Promise<Permit | undefined> {
    const json = await take(this.#host, { ...gate, sleepers: this.#sleepers, waiter, size });
    return json === null ? undefined : JSON.parse(json);
  }

  /** Takes out of the line those for whom there is room. Nothing limits a gate that is `open`. */
  async call(gate: Gate): Promise<Called[] | "open"> {
    return (await call(this.#host, { ...gate, sleepers: this.#sleepers })) ?? "open";
  }

  /** Gives the room of runs that were called, and will not come, to the next. */
  async forgo(gate: Gate, ids: string[]): Promise<void> {
    await forgo(this.#host, { ...gate, ids });
  }

  /** Replaces a permit's estimate by what the call used. */
  async settle(gate: Gate, permit: Permit, size: Size, used: Tokens): Promise<void> {
    await settle(this.#host, { ...gate, permit, size, used });
  }

  /** After a 429: nobody calls for `pauseMs`, and then the pace ramps up. */
  async strain(gate: Gate, permit: Permit | undefined, pauseMs: number): Promise<void> {
    await strain(this.#host, { ...gate, grantedAt: permit ? permit.at - permit.waitMs : 0, pauseMs });
  }

  strained(): Promise<SideLine[]> {
    return listStrained(this.#host, {});
  }
}
