-- Decides a batch of operations, each as the Go code of the same algorithm would.
--
-- KEYS: the caller's receipt; each operation's state; then the list of each sliding log.
-- ARGV[1]: the call's sequence number, then the operations.
-- Times are microseconds, and every packed number is a little-endian double.
--
-- The algorithms are branches and not functions, because Redis would build
-- every closure again on each call.
local floor, min, max, pack, read, call = math.floor, math.min, math.max, struct.pack, struct.unpack, redis.call
local BUCKET, LOG, RING, WEIGHTED, PACING = 0, 2, 3, 4, 5
local SLACK, SLICES = 1e-6, 10
local operations = ARGV[1]
local sequence, position = read('<d', operations)
local total = (#operations - 8) / 97

local stored = call('MGET', unpack(KEYS, 1, total + 1))
if stored[1] then
  local last = read('<d', stored[1])
  if last == sequence then return stored[1] end -- a resend
  if last > sequence then return redis.error_reply('STALE the caller has given up on this call') end
end
local time = call('TIME')
local clock = time[1] * 1e6 + time[2]

local states, replies, nextList = {}, { pack('<d', sequence), '' }, total + 2
for i = 1, total do
  local law, count, per, burst, period, cold, memory, need, want, maxWait, asked, returned, mark, following =
    read('<Bdddddddddddd', operations, position)
  position = following

  -- A state is the time of its last use, its offset from the server's clock and
  -- recent demand; the algorithm's level; a warm-up's warmth and how long it is
  -- in demand, or a window's two counts; and a ring's slices.
  local key = KEYS[i + 1]
  local s = states[key]
  if not s then
    local format, text = law == RING and '<dddddddddddddddd' or '<dddddd', stored[i + 1]
    if not text or #text ~= 8 * (#format - 1) then text = string.rep('\0', 8 * (#format - 1)) end
    s = { read(format, text) }
    states[key] = s
  end
  -- If the server's clock steps back, as after a failover, the key's time goes on from where it was.
  local now = max(clock + s[2], s[1])
  local elapsed, interval, slowness = now - s[1], per / count, 1
  s[1], s[2], s[3] = now, now - clock, s[3] * math.exp(-elapsed / memory) + asked
  if period > 0 then
    local busy = min(elapsed, s[6])
    s[5], s[6] = max(min(s[5] + busy / period, 1) - (elapsed - busy) / period, 0), s[6] - busy
    slowness = cold - (cold - 1) * s[5]
  end

  -- taken is the mark of what is granted, valid how long a lease may be spent
  -- (0 for no bound), and keep how long the state matters.
  local granted, wait, remaining, reset, taken, valid, keep = 0, 0, 0, 0, 0, 0, 0

  if law == BUCKET then -- the level is the tokens that the bucket lacks
    local debt = max(s[4] - elapsed / interval, 0)
    if mark > now then debt = max(debt - min(returned, (mark - now) / interval), 0) end
    if debt + need - burst > SLACK then wait = (debt + need - burst) * interval end
    if wait <= maxWait + 1e-3 then granted = max(need, min(want, floor(burst - debt + SLACK))) end
    debt = debt + granted
    s[4], remaining, keep = debt, max(floor(burst - debt + SLACK), 0), debt * interval
    reset, taken = (debt + remaining + 1 - burst) * interval, now + keep
    if granted < need then wait, reset = wait - maxWait, wait end

  elseif law == PACING then -- the level is the units not yet paid for
    local debt = max(s[4] - elapsed / interval, 0)
    if debt - (mark - now) / interval < 0.5 then debt = max(debt - returned * slowness, 0) end
    wait = debt * interval
    if wait <= maxWait + 1e-3 then granted, debt = need, debt + need * slowness else wait = wait - maxWait end
    if period > 0 and need > 0 then s[6] = max(debt, need * (cold + 1)) * interval end
    s[4], reset = debt, debt * interval
    taken, keep = now + reset, max(reset, s[6]) + period

  elseif law == RING then -- the level is the index of the newest slice
    local width = per / SLICES
    local index, used = floor(now / width), 0
    for slice = max(s[4], index - SLICES) + 1, index do s[7 + slice % SLICES] = 0 end
    if mark > index - SLICES then s[7 + mark % SLICES] = max(s[7 + mark % SLICES] - returned, 0) end
    for field = 7, 6 + SLICES do used = used + s[field] end
    if period > 0 and want > 0 then s[6] = used + max(need, 1) >= count / (cold + 1) and per or 0 end
    local room = max(floor(count / slowness + 0.5), 1) - used
    if room >= need then granted = min(want, room) end
    s[4], s[7 + index % SLICES] = index, s[7 + index % SLICES] + granted
    local short, slice = granted < need and need - room or 1, index + 1
    while slice < index + SLICES do
      short = short - s[7 + slice % SLICES]
      if short <= 0 then break end
      slice = slice + 1
    end
    remaining, reset = max(room - granted, 0), slice * width - now
    taken, valid, keep = index, (index + 1) * width - now, per + period
    if granted < need then wait = reset end
    if granted < need and period > 0 and used + need <= count then
      wait = min(wait, ((cold - count / (used + need - 0.5)) / (cold - 1) - s[5]) * period + 1)
    end

  elseif law == LOG then -- the list holds when each unit in the window was admitted, oldest first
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
    if room >= need then granted = min(want, room) end
    if granted > 0 then
      local stamp, stamps = string.format('%.0f', now), {}
      for unit = 1, min(granted, 1000) do stamps[unit] = stamp end
      for left = granted, 1, -1000 do call('RPUSH', list, unpack(stamps, 1, min(left, 1000))) end
      call('PEXPIRE', list, string.format('%.0f', 2 * per / 1000))
    end
    reset = (call('LINDEX', list, max(need - room - 1, 0)) or now) + per - now
    remaining, taken, keep = room - granted, now, 2 * per
    if granted < need then wait = reset end

  else -- a fixed or weighted window: the level is its index, then come its count and the last one's
    local index = floor(now / per)
    if index == s[4] + 1 then s[5], s[6] = 0, s[5] elseif index > s[4] then s[5], s[6] = 0, 0 end
    if mark == index then s[5] = max(s[5] - returned, 0) end
    if mark == index - 1 then s[6] = max(s[6] - returned, 0) end
    valid = (index + 1) * per - now
    local room = count - s[5]
    if law == WEIGHTED then room = max(floor(room - s[6] * valid / per + SLACK), 0) end
    if room >= need then granted = min(want, room) end
    s[4], s[5] = index, s[5] + granted
    remaining, reset, taken, keep = room - granted, valid, index, valid
    if law == WEIGHTED then
      local spare = count - s[5] - (granted < need and need or remaining + 1)
      reset, keep = valid - per * spare / max(spare >= 0 and s[6] or s[5], 1), valid + per
    end
    if granted < need then wait = reset end
  end

  -- The last element, where read left its position, carries the time to live.
  s[#s] = min(max(keep, memory), 1.5e15)
  replies[i + 1] = pack('<ddddddd', granted, wait, remaining, reset, granted > 0 and taken or 0, valid, s[3])
end

for key, s in pairs(states) do
  local format = #s > 7 and '<dddddddddddddddd' or '<dddddd'
  call('SET', key, pack(format, unpack(s)), 'PX', string.format('%d', s[#s] / 1000 + 1))
end
local reply = total == 1 and replies[1] .. replies[2] or table.concat(replies)
call('SET', KEYS[1], reply, 'PX', '10000')
return reply
