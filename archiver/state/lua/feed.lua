-- A feed is a list, a set or a sorted set of pushed seeds.

-- True unless another worker was first.
local function take_from_feed(feed, kind, text)
  if kind == 'list' then return redis.call('LREM', feed, -1, text) == 1 end
  return redis.call(kind == 'set' and 'SREM' or 'ZREM', feed, text) == 1
end
