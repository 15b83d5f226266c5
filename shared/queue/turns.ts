import type { Redis } from "ioredis";

/** BullMQ's last priority. A line that is never empty for that many turns goes on in the order of arrival until it is. */
const LAST_TURN = 2_097_151;

// A job's score in BullMQ's line is its priority times 2^32, plus a counter.
const DEAL = `
local head = redis.call("ZRANGE", KEYS[1], 0, 0, "WITHSCORES")[2]
if not head then redis.call("DEL", KEYS[2]) end
local current = head and math.floor(head / 0x100000000) or 0
local turns = {}
for i, org in ipairs(ARGV) do
  turns[i] = math.min(math.max(tonumber(redis.call("HGET", KEYS[2], org)) or 0, current) + 1, ${LAST_TURN})
  redis.call("HSET", KEYS[2], org, turns[i])
end
return turns`;

/**
 * Gives each of `orgs` its next turn, to use as a job's priority: the one after its own last, or after the one that is
 * being served. So a backlog of one organisation holds up nobody else.
 */
export function dealTurns(redis: Redis, lineKey: string, orgs: string[]): Promise<number[]> {
  return redis.eval(DEAL, 2, lineKey, `${lineKey}-turns`, ...orgs) as Promise<number[]>;
}
