-- See cluster_feed.py. ARGV: the feed, its kind, the inbox, take or return, the batch, and entries.

local feed, kind, inbox, action, batch = unpack(ARGV, 1, 5)

if action == 'take' then
  redis.call('HSET', inbox, batch, '')  -- a full Redis refuses the first write, and no later one
  local taken, entries = {}, {}
  for i = 6, #ARGV do
    local score = kind == 'zset' and redis.call('ZSCORE', feed, ARGV[i])
    taken[i - 5] = take_from_feed(feed, kind, ARGV[i]) and 1 or 0
    if taken[i - 5] == 1 then entries[#entries + 1] = {ARGV[i], score} end
  end
  redis.call('HSET', inbox, batch, cmsgpack.pack(entries))
  return taken
end

local stored = redis.call('HGET', inbox, batch)
local entries = stored and cmsgpack.unpack(stored) or {}
for i = #entries, 1, -1 do  -- a list is taken from its tail
  local text, score = entries[i][1], entries[i][2]
  if kind == 'zset' then
    redis.call('ZADD', feed, 'NX', score, text)
  else
    redis.call(kind == 'list' and 'RPUSH' or 'SADD', feed, text)
  end
end
return redis.call('HDEL', inbox, batch)
