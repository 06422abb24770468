-- Makes one call, and answers in JSON. ARGV: the partition's root, the call, the crawl, the worker,
-- and the arguments as JSON. In a session there follow the number of its last call to this
-- partition, that of this one, the next ticket, and the step from one ticket to the next.

local crawl = open_crawl(ARGV[3], ARGV[4])
if ARGV[6] then
  local key = ROOT .. 'worker:' .. crawl.worker
  local expiry = tonumber(call('ZSCORE', ROOT .. 'expiry', crawl.worker)) or 0
  if expiry <= now or call('HGET', key, 'calls') ~= ARGV[6] then return false end
  call('HSET', key, 'calls', ARGV[7], 'called', now)
  keep_time()
  crawl.ticket, crawl.step = tonumber(ARGV[8]), tonumber(ARGV[9])
end
local result = calls[ARGV[2]](crawl, unpack(cjson.decode(ARGV[5])))
crawl:save()
return cjson.encode(result or false)
