// The arithmetic of a provider's pace, in Lua, since all workers must share it atomically.
import { HOUR_MS } from "../time.ts";

/** Calls leave evenly at this share of a limit. The rest is room for the time that they take to arrive. */
const SHARE_OF_LIMIT = 0.95;
/** What a reply is taken to hold until one has been seen. */
const FIRST_GUESS_OUTPUT = 500;
/** After a 429, a provider with no limit starts again at one call in this time, and twice as many each second. */
const RESTART_GAP_MS = 250;
/** After a further 429, or under a limit, the pace drops by 30% and takes this long to return to where it was. */
const RECOVERY_MS = 5_000;
const LEAST_SHARE = 0.1;
/** For this long after a 429, a provider is taken to count by the second. That can cost half the pace, so it is not for ever. */
const WARY_MS = 120_000;
const KEEP_MS = HOUR_MS;

/**
 * The meter of `ask.line` under `ask.limits`. It follows LINE.
 *
 * - `free`: when the next call may leave. `promised`: likewise, once the runs that have been called are through.
 * - `minute`, `second`: the tokens sent in the last of each, by when they stop counting.
 * - `ratio`, `output`: what replies have shown of real input against its estimate, and of output.
 * - `struck`, `resume`, `peak`: when the last 429 came, when its pause ends, and the share of the pace that drew it.
 */
export const METER = `
local rpm, tpm = ask.limits.requests, ask.limits.tokens
local isLimited = rpm or tpm
local strained = prefix .. ":strained"
local isStrained = tonumber(redis.call("ZSCORE", strained, ask.line) or 0) > now
local stored = redis.call("GET", key("meter"))
local meter = stored and cmsgpack.unpack(stored) or
  {free = 0, promised = 0, left = 0, minute = {}, second = {}, ratio = 1, output = ${FIRST_GUESS_OUTPUT}, samples = 0, struck = 0, resume = 0}
local isWary = isStrained and now < meter.resume + ${WARY_MS}

-- An even pace alone would overfill a window by up to one call. The span includes time for a call to arrive.
local windows = {}
if tpm then windows[1] = {slots = meter.minute, span = 60100, grain = 1000, room = tpm} end
if tpm and isWary then windows[2] = {slots = meter.second, span = 1025, grain = 10, room = tpm / 60} end
for _, window in ipairs(windows) do
  while window.slots[1] and window.slots[1][1] <= now do table.remove(window.slots, 1) end
end

local function save() redis.call("SET", key("meter"), cmsgpack.pack(meter), "PX", ${KEEP_MS}) end

-- A call of more than a minute's tokens counts as a minute's, or it could never leave.
local function capped(tokens) return math.min(tokens, tpm or 0) end

local function expected(size)
  return capped(math.floor(size.input * meter.ratio + math.min(meter.output, size.maxOutput or math.huge) + 0.5))
end

-- The milliseconds of the limits that a call uses up.
local function worth(tokens)
  return math.max(rpm and 60000 / rpm or 0, tpm and 60000 * tokens / tpm or 0)
end

-- It lingers around the pace that drew the last 429, and then leaves it behind ever faster.
local function share()
  local since = math.max(now - meter.resume, 0)
  local grown = meter.peak and meter.peak * 2 ^ math.min((since / ${RECOVERY_MS} - 1) ^ 3 / 2, 30) or 2 ^ math.min(since / 1000, 30)
  return isLimited and math.min(grown, 1) or grown
end

local function gapAfter(tokens)
  local gap = worth(tokens)
  -- A second holds only whole calls.
  if isWary and rpm and rpm > 60 then gap = math.max(gap, 1000 / math.floor(rpm / 60)) end
  return (isLimited and gap / ${SHARE_OF_LIMIT} or isStrained and ${RESTART_GAP_MS} or 0) / (isStrained and share() or 1)
end

local function earliest(tokens, from)
  local at = math.max(now, from, meter.free, meter.resume)
  for _, window in ipairs(windows) do
    local sum = tokens
    for i = #window.slots, 1, -1 do
      sum = sum + window.slots[i][2]
      if sum > window.room then at = math.max(at, window.slots[i][1]) break end
    end
  end
  return at
end

local function count(tokens, at)
  for _, window in ipairs(windows) do
    local slots, ends = window.slots, (math.floor(at / window.grain) + 1) * window.grain + window.span
    local i = #slots
    while i > 0 and slots[i][1] > ends do i = i - 1 end
    if i > 0 and slots[i][1] == ends then slots[i][2] = slots[i][2] + tokens
    elseif tokens > 0 and ends > now then table.insert(slots, i + 1, {ends, tokens}) end
  end
end

local function depart(tokens, at)
  local gap = gapAfter(tokens)
  meter.left, meter.free, meter.last = at, at + gap, {tokens = tokens, worth = worth(tokens)}
  count(tokens, at)
  return gap
end

local function correct(permit, tokens)
  local more = (worth(tokens) - worth(permit.tokens)) / ${SHARE_OF_LIMIT}
  meter.free = math.max(meter.free + more, meter.left + worth(0) / ${SHARE_OF_LIMIT})
  meter.promised = meter.promised + more
  count(tokens - permit.tokens, permit.at)
end

local function learn(size, used)
  meter.samples = meter.samples + 1
  local weight = math.max(1 / meter.samples, 0.1)
  meter.ratio = meter.ratio + weight * (used.input / math.max(size.input, 1) - meter.ratio)
  meter.output = meter.output + weight * (used.output - meter.output)
end

-- With nobody in line it was not the pace that held calls back, so the pace says nothing of what the provider takes.
local function strike()
  local wasPaced = isStrained and not isEmpty()
  meter.peak = wasPaced and math.max(share(), ${LEAST_SHARE}) or (isLimited and 1 or nil)
  meter.struck = now
end

-- What the last call still owes is owed at the new limits.
local limits = (rpm or "") .. "/" .. (tpm or "")
if meter.limits ~= limits then
  local scale = meter.last and meter.last.worth > 0 and worth(capped(meter.last.tokens)) / meter.last.worth or 0
  meter.free = meter.left + (meter.free - meter.left) * scale
  if meter.last then meter.last.worth = worth(capped(meter.last.tokens)) end
  meter.limits, meter.promised, meter.peak = limits, 0, isLimited and 1 or nil
end`;
