-- Decides a batch of operations, each as the Go code of the same algorithm would.
--
-- KEYS: the caller's receipt; each operation's state; then the list of each sliding log.
-- ARGV: the call's sequence number; the operations, packed.
-- Times are microseconds, and every packed number is a little-endian double.
local floor, min, max, pack, unpackfrom, call = math.floor, math.min, math.max, struct.pack, struct.unpack, redis.call
local SLACK, SLICES = 1e-6, 10
local sequence, operations = tonumber(ARGV[1]), ARGV[2]
local total = #operations / 97

local stored = call('MGET', unpack(KEYS, 1, total + 1))
if stored[1] then
  local last = unpackfrom('<d', stored[1])
  if last == sequence then return stored[1] end -- a resend
  if last > sequence then return redis.error_reply('STALE the caller has given up on this call') end
end
local time = redis.call('TIME')
local clock = time[1] * 1e6 + time[2]

-- A state s is: the time of its last use, its offset from the server's clock,
-- recent demand, and from s[4] on the algorithm's own fields.
-- Each algorithm returns: granted, wait, remaining, reset, mark, how long a
-- lease may be spent (0 for no bound), and how long the state must be kept.
local law, count, per, burst, period, cold, memory, need, want, maxWait, asked, returned, mark
local s, now, elapsed
local nextList = total + 2

local function warmthOf(warmth, busyFor)
  local busy = min(elapsed, busyFor)
  return max(min(warmth + busy / period, 1) - (elapsed - busy) / period, 0)
end

-- s[4] is the tokens that the bucket lacks.
local function bucket()
  local interval = per / count
  local debt = max(s[4] - elapsed / interval, 0)
  if mark > now then debt = max(debt - min(returned, (mark - now) / interval), 0) end
  local short, wait, granted = debt + need - burst, 0, 0
  if short > SLACK then wait = short * interval end
  if wait <= maxWait + 1e-3 then granted = max(need, min(want, floor(burst - debt + SLACK))) end
  debt = debt + granted
  s[4] = debt
  local remaining = max(floor(burst - debt + SLACK), 0)
  if granted < need then return 0, wait - maxWait, remaining, wait, 0, 0, debt * interval end
  return granted, wait, remaining, (debt + remaining + 1 - burst) * interval, now + debt * interval, 0, debt * interval
end

-- s[4] is the units not yet paid for. A warm-up keeps warmth and how long it is in demand in s[5] and s[6].
local function pacing()
  local interval, slowness = per / count, 1
  local debt = max(s[4] - elapsed / interval, 0)
  if period > 0 then
    s[5], s[6] = warmthOf(s[5], s[6]), max(s[6] - elapsed, 0)
    slowness = cold - (cold - 1) * s[5]
  end
  if debt - (mark - now) / interval < 0.5 then debt = max(debt - returned * slowness, 0) end
  local wait = debt * interval
  local passes = wait <= maxWait + 1e-3
  if passes then debt = debt + need * slowness end
  s[4] = debt
  if period > 0 and need > 0 then s[6] = max(debt, need * (cold + 1)) * interval end
  local keep = max(debt * interval, s[6]) + period
  if not passes then return 0, wait - maxWait, 0, wait, 0, 0, keep end
  return need, wait, 0, debt * interval, now + debt * interval, 0, keep
end

-- s[4] is the window's index, s[5] its count and s[6] the count of the one before.
local function window(weighted)
  local index = floor(now / per)
  if index == s[4] + 1 then s[5], s[6] = 0, s[5] elseif index > s[4] then s[5], s[6] = 0, 0 end
  s[4] = index
  if mark == index then s[5] = max(s[5] - returned, 0) end
  if mark == index - 1 then s[6] = max(s[6] - returned, 0) end
  local left = (index + 1) * per - now
  local room = count - s[5]
  if weighted then room = max(floor(room - s[6] * left / per + SLACK), 0) end
  local granted = room >= need and min(want, room) or 0
  s[5], room = s[5] + granted, room - granted
  local reset = left
  if weighted then
    local spare = count - s[5] - (granted < need and need or room + 1)
    reset = left - per * spare / max(spare >= 0 and s[6] or s[5], 1)
  end
  return granted, granted < need and reset or 0, room, reset, index, left, weighted and left + per or left
end

-- s[4] is the newest slice's index, s[5] and s[6] are a warm-up's, and the slices' counts follow.
local function ring()
  local width = per / SLICES
  local index = floor(now / width)
  for i = max(s[4], index - SLICES) + 1, index do s[7 + i % SLICES] = 0 end
  s[4] = index
  if mark > index - SLICES then s[7 + mark % SLICES] = max(s[7 + mark % SLICES] - returned, 0) end
  local used, allowed = 0, count
  for i = 7, 6 + SLICES do used = used + s[i] end
  if period > 0 then
    s[5], s[6] = warmthOf(s[5], s[6]), max(s[6] - elapsed, 0)
    if want > 0 then s[6] = used + max(need, 1) >= count / (cold + 1) and per or 0 end
    allowed = max(floor(count / (cold - (cold - 1) * s[5]) + 0.5), 1)
  end
  local room = allowed - used
  local granted = room >= need and min(want, room) or 0
  s[7 + index % SLICES] = s[7 + index % SLICES] + granted
  local short, slice = granted < need and need - room or 1, index + 1
  while slice < index + SLICES do
    short = short - s[7 + slice % SLICES]
    if short <= 0 then break end
    slice = slice + 1
  end
  local reset = slice * width - now
  local wait = granted < need and reset or 0
  if wait > 0 and period > 0 and used + need <= count then
    wait = min(wait, ((cold - count / (used + need - 0.5)) / (cold - 1) - s[5]) * period + 1)
  end
  return granted, wait, max(room - granted, 0), reset, index, (index + 1) * width - now, per + period
end

-- The list holds the time at which each unit in the window was admitted, oldest first.
local function log()
  local list = KEYS[nextList]
  nextList = nextList + 1
  if returned > 0 then call('LREM', list, -returned, string.format('%.0f', mark)) end
  local length = call('LLEN', list)
  local low, high, probe = 0, length, 0
  while low < high do -- finds the first live entry, which is most often near the start
    if tonumber(call('LINDEX', list, probe)) <= now - per then low = probe + 1 else high = probe end
    probe = min(2 * low, floor((low + high) / 2))
  end
  if low > 0 then call('LTRIM', list, low, -1) end
  local room = count - length + low
  if room < need then
    local wait = call('LINDEX', list, need - room - 1) + per - now
    return 0, wait, room, wait, 0, 0, 2 * per
  end
  if need > 0 then
    local stamp, stamps = string.format('%.0f', now), {}
    for i = 1, min(need, 1000) do stamps[i] = stamp end
    for left = need, 1, -1000 do call('RPUSH', list, unpack(stamps, 1, min(left, 1000))) end
    call('PEXPIRE', list, string.format('%.0f', 2 * per / 1000))
  end
  return need, 0, room - need, (call('LINDEX', list, 0) or now) + per - now, now, 0, 2 * per
end

local states, replies, position = {}, { pack('<d', sequence) }, 1
for i = 1, total do
  law, count, per, burst, period, cold, memory, need, want, maxWait, asked, returned, mark, position =
    unpackfrom('<Bdddddddddddd', operations, position)
  local key = KEYS[i + 1]
  s = states[key]
  if not s then
    local fields = law == 3 and 6 + SLICES or 6
    local format, text = law == 3 and '<dddddddddddddddd' or '<dddddd', stored[i + 1]
    if not text or #text ~= 8 * fields then text = string.rep('\0', 8 * fields) end
    s = { unpackfrom(format, text) }
    s.format, s.fields = format, fields
    states[key] = s
  end
  -- If the server's clock steps back, as after a failover, the key's time goes on from where it was.
  now = max(clock + s[2], s[1])
  elapsed = now - s[1]
  s[1], s[2], s[3] = now, now - clock, s[3] * math.exp(-elapsed / memory) + asked

  local granted, wait, remaining, reset, taken, valid, keep
  if law == 0 then granted, wait, remaining, reset, taken, valid, keep = bucket()
  elseif law == 2 then granted, wait, remaining, reset, taken, valid, keep = log()
  elseif law == 3 then granted, wait, remaining, reset, taken, valid, keep = ring()
  elseif law == 5 then granted, wait, remaining, reset, taken, valid, keep = pacing()
  else granted, wait, remaining, reset, taken, valid, keep = window(law == 4) end
  s.keep = min(max(keep, memory), 1.5e15)
  replies[i + 1] = pack('<ddddddd', granted, wait, remaining, reset, taken, valid, s[3])
end

for key, state in pairs(states) do
  call('SET', key, pack(state.format, unpack(state, 1, state.fields)), 'PX', string.format('%d', state.keep / 1000 + 1))
end
local reply = table.concat(replies)
call('SET', KEYS[1], reply, 'PX', '10000')
return reply
