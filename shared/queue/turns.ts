import type { RunStart } from "../run/state.ts";
import { type ScriptHost, script } from "./lua.ts";
import { ADD_STEP, IN_QUEUE } from "./moves.ts";
import { heldKey, LOW_STRIDE } from "./side-lines.ts";

/** A run, as far as its place in the line depends on it. */
export interface Entrant extends Pick<RunStart, "id" | "org" | "priority"> {
  /** It has had steps already. */
  isStarted?: boolean;
  /** It may well have a job or be held, and then it gets no job and uses up no turn. */
  isReminder?: boolean;
}

/** BullMQ's last priority. */
const LAST_TURN = 2_097_151;
/** How many of the turns that an organisation left unused it can make up for. */
const CREDIT = 64;

// A job's score in BullMQ's line is its priority times 2^32, plus a counter. While jobs are at work the count goes on from
// the latest turn of any lane, kept under the empty name, or new runs would go ahead of those that are put back.
const DEAL = `
local head = redis.call("ZRANGE", queue .. "prioritized", 0, 0, "WITHSCORES")[2]
local latest = tonumber(redis.call("HGET", queue .. "turns", "")) or 0
local isBusy = head or redis.call("LLEN", queue .. "active") > 0
local current = isBusy and (head and math.floor(head / 0x100000000) or latest) % ${LAST_TURN} or 0
if current == 0 then
  redis.call("DEL", queue .. "turns")
  latest = 0
end

local lasts = {}
local function deal(lane, stride)
  local last = lasts[lane] or tonumber(redis.call("HGET", queue .. "turns", lane)) or 0
  local goesAhead = stride == 1 and last < current
  lasts[lane] = math.min(math.max(last, goesAhead and current - ${CREDIT} or current) + stride, ${LAST_TURN})
  latest = math.max(latest, lasts[lane])
  return goesAhead and 0 or lasts[lane]
end

local function isSeenTo(run)
  local job = redis.call("GET", queue .. "de:" .. run)
  return (job and redis.call("EXISTS", queue .. job) == 1) or redis.call("HEXISTS", ask.held, run) == 1
end

for _, run in ipairs(ask.runs) do
  if not (run.isReminder and isSeenTo(run.id)) then addStep(run.id, run.lane and deal(run.lane, run.stride) or 0) end
end
lasts[""] = latest
for lane, last in pairs(lasts) do redis.call("HSET", queue .. "turns", lane, last) end`;

/** With no lane it goes ahead of the line. */
export interface Ticket extends Pick<Entrant, "id" | "isReminder"> {
  lane?: string;
  stride?: number;
}

const deal = script<{ runs: Ticket[]; held: string; at: number }>(IN_QUEUE, ADD_STEP, DEAL);

/** A batch's started runs have a lane of their own, or each would wait behind all its rows before it could finish. */
export function ticketFor({ id, org, priority, isStarted, isReminder }: Entrant): Ticket {
  const lane = priority ? `${org} ${isStarted ? "started" : "low"}` : org;
  return { id, lane, stride: priority ? LOW_STRIDE : 1, isReminder };
}

/**
 * Adds each run's job at its lane's next turn: the one after the lane's own last, or after the one that is being served. So a
 * backlog in one lane holds up no other. A live run whose lane has let turns pass goes ahead of the line. When the turns
 * run out, under workers that are never idle, the count starts again.
 */
export async function addInTurn(host: ScriptHost, runs: Ticket[]): Promise<void> {
  await deal(host, { runs, held: heldKey(host.prefix), at: Date.now() });
}
