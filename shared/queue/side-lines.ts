import type { RunStart } from "../run/state.ts";
import { type ScriptHost, script } from "./lua.ts";

/** What runs wait for: the operator's key, an organisation's provider, or a batch's budget. */
export type SideLine = "shared" | `provider ${string} ${string}` | `budget ${string}`;

export const isBudgetLine = (line: string): boolean => line.startsWith("budget ");

/** An organisation's live runs in a line, or its low ones. */
export type Lane = string;

export interface Waiter {
  id: string;
  lane: Lane;
  /** The lowest goes first. */
  place: number;
}

/** A run that has been taken out of its line, to be woken. */
export type Called = [id: string, lane: Lane];

/** A hash of each held run's line, by which the sweeper knows to leave it there. */
export const heldKey = (prefix: string): string => `${prefix}:held`;

/** How often each line is looked at. */
export const PACE_MS = 25;
const LOW = " low";
/** Against a live lane a low one gets one turn in five, so it neither holds up the other nor starves. */
export const LOW_STRIDE = 4;
/** The most runs that one script moves. */
export const PAGE = 500;

/** Older runs go first, so started ones finish first. A child is part of a run that has started. */
export function waiterOf({ id, org, priority, parent, createdAt }: RunStart): Waiter {
  return { id, lane: priority ? org + LOW : org, place: parent ? createdAt - Number.MAX_SAFE_INTEGER : createdAt };
}

export function ownerOfLane(lane: Lane): Pick<RunStart, "org" | "priority"> {
  return lane.endsWith(LOW) ? { org: lane.slice(0, -LOW.length), priority: "low" } : { org: lane };
}

/** The line in `ask.line`: a sorted set of runs for each lane, and one of the lanes by their next turn. */
export const LINE = `
local function key(part) return prefix .. ":line:" .. ask.line .. ":" .. part end
local held, open, lanes = prefix .. "${heldKey("")}", prefix .. ":lines", key("lanes")
local function stride(lane) return string.sub(lane, -${LOW.length}) == "${LOW}" and ${LOW_STRIDE} or 1 end
local function isEmpty() return redis.call("EXISTS", lanes) == 0 end

local function join(waiter)
  redis.call("ZADD", key("lane:" .. waiter.lane), waiter.place, waiter.id)
  redis.call("ZADD", lanes, "NX", (redis.call("GET", key("turn")) or 0) + stride(waiter.lane), waiter.lane)
  redis.call("ZADD", open, "NX", now, ask.line)
  redis.call("HSET", held, waiter.id, ask.line)
end

local function leave(id, lane)
  redis.call("HDEL", held, id)
  redis.call("HDEL", key("sizes"), id)
  redis.call("ZREM", key("lane:" .. lane), id)
  if redis.call("EXISTS", key("lane:" .. lane)) == 0 then redis.call("ZREM", lanes, lane) end
  if not isEmpty() then return end
  redis.call("DEL", key("turn"))
  redis.call("ZREM", open, ask.line)
end

local function callWhile(most, mayGo)
  local called = {}
  while #called < most and not isEmpty() do
    local lane, turn = unpack(redis.call("ZRANGE", lanes, 0, 0, "WITHSCORES"))
    local id = redis.call("ZRANGE", key("lane:" .. lane), 0, 0)[1]
    if mayGo and not mayGo(id) then break end
    redis.call("SET", key("turn"), turn)
    redis.call("ZINCRBY", lanes, stride(lane), lane)
    leave(id, lane)
    called[#called + 1] = {id, lane}
  end
  return called
end`;

const join = script<{ line: SideLine; waiter: Waiter }>(LINE, "join(ask.waiter)");
const call = script<{ line: SideLine; most: number }, Called[]>(LINE, "return callWhile(ask.most)");
const drop = script<{ line: SideLine; lane: Lane; ids: string[] }>(
  LINE,
  "for _, id in ipairs(ask.ids) do leave(id, ask.lane) end",
);
const front = script<{ line: SideLine; lane: Lane }, string[]>(
  LINE,
  `return redis.call("ZRANGE", key("lane:" .. ask.lane), 0, ${PAGE - 1})`,
);
const putOff = script<{ line: SideLine; ms: number }>(LINE, `redis.call("ZADD", open, "XX", now + ask.ms, ask.line)`);

const claim = script<object, [due: SideLine[], open: number]>(`
local open = prefix .. ":lines"
local due = redis.call("ZRANGEBYSCORE", open, "-inf", now, "LIMIT", 0, ${PAGE})
for _, line in ipairs(due) do redis.call("ZADD", open, now + ${PACE_MS - 5}, line) end
return {due, redis.call("ZCARD", open)}`);

/**
 * The side lines, where runs that may not ask their model yet wait without a job. They stay due in MongoDB, so the
 * sweeper brings back any that a line loses. Every method throws while Redis is away.
 */
export class SideLines {
  readonly #host: ScriptHost;

  constructor(host: ScriptHost) {
    this.#host = host;
  }

  async join(line: SideLine, waiter: Waiter): Promise<void> {
    await join(this.#host, { line, waiter });
  }

  /** Takes out those whose turn is next. */
  call(line: SideLine, most: number): Promise<Called[]> {
    return call(this.#host, { line, most: Math.min(most, PAGE) });
  }

  /** The first page of a lane. */
  front(line: SideLine, lane: Lane): Promise<string[]> {
    return front(this.#host, { line, lane });
  }

  async drop(line: SideLine, lane: Lane, ids: string[]): Promise<void> {
    await drop(this.#host, { line, lane, ids });
  }

  /** The lines that it is time to look at. Each goes to one caller in a period. */
  async claim(): Promise<{ due: SideLine[]; isAnyOpen: boolean }> {
    const [due, open] = await claim(this.#host, {});
    return { due, isAnyOpen: open > 0 };
  }

  /** For a line in which nothing will move soon. */
  async putOff(line: SideLine, ms: number): Promise<void> {
    await putOff(this.#host, { line, ms });
  }
}
