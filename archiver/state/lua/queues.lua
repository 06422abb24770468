-- The queues, gates and leases of a partition. Keys of the whole archive, after ROOT:
--   expiry            sorted set of workers     worker:W   hash: crawl, calls, called, about
--   leases:W          ticket -> priority, domain and data  held:W     set of domains
--   grown:W, wanted:W what W learns at its next beat       gate:D     hash of a domain's gate
--   turn:A            when the IP address A has its next turn
-- Keys of a crawl, after ROOT .. crawl:NAME:
--   sizes (sorted set), priorities, owners, why (hashes)   all by domain
--   ready:W           W's domains that are not held, by due time; ready: has nobody's
--   q:D:P             the queue of domain D at priority P
--   deferred          list of the priority, domain and data of URLs that wait for the crawl's end

local ROOT = ARGV[1]
local clock = call('TIME')
local machine_time = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- The latest time that a worker was given, and how far the machine's clock has been set back.
local CLOCK = ROOT .. 'table:clock'
local kept = call('HMGET', CLOCK, 'latest', 'behind')
local now = math.max(machine_time + (tonumber(kept[2]) or 0), tonumber(kept[1]) or 0)

local function keep_time()
  call('HSET', CLOCK, 'latest', now, 'behind', now - machine_time)
end

local SETS = {
  load = 160,  -- well under the 512 integers that Redis packs by default
  append = 'SADD',
  read = function(key) return call('SMEMBERS', key) end,
  -- Lua's numbers cannot hold 64 bits, so keys stay decimal text.
  hash = function(member) return math.abs(tonumber(string.sub(member, -13))) end,
}

local Crawl = {}
Crawl.__index = Crawl

local function open_crawl(name, worker)
  local key = ROOT .. 'crawl:' .. name
  return setmetatable({name = name, key = key, at = key .. ':', worker = worker}, Crawl)
end

function Crawl:running()
  return call('HGET', self.key, 'over') == '0'
end

function Crawl:is_empty()
  local facts = call('HMGET', self.key, 'seeded', 'queued', 'leased')
  return facts[1] == '1' and facts[2] + facts[3] + call('LLEN', self.at .. 'deferred') == 0
end

function Crawl:count(queued, leased)
  self.changed = self.changed or queued ~= 0 or leased ~= 0
  if queued ~= 0 then call('HINCRBY', self.key, 'queued', queued) end
  if leased ~= 0 then call('HINCRBY', self.key, 'leased', leased) end
end

function Crawl:seen()
  self.seen_set = self.seen_set or open_buckets(self.at .. 'seen', SETS)
  return self.seen_set
end

-- True if the key is new.
function Crawl:see(key)
  local seen = self:seen()
  if call('SADD', seen:key(key), key) == 0 then return false end
  seen.size = seen.size + 1
  if seen.size > seen.buckets * SETS.load then seen:save() end
  return true
end

function Crawl:save()
  if self.seen_set then self.seen_set:save() end
  if self.changed then call('HINCRBY', self.key, 'changes', 1) end
end

function Crawl:priorities(domain)
  local stored = call('HGET', self.at .. 'priorities', domain)
  return stored and cmsgpack.unpack(stored) or {}
end

function Crawl:wait(domain, owner, due, why)
  if call('SISMEMBER', self.at .. 'workers', owner) == 0 then owner = '' end
  call('HSET', self.at .. 'owners', domain, owner)
  call('ZADD', self.at .. 'ready:' .. owner, due, domain)
  if why and why ~= '' then call('HSET', self.at .. 'why', domain, why) end
end

-- Each link is {key, domain, priority, data, owner}.
function Crawl:push(links, front)
  local domains = {}
  for i = 1, #links do
    local link = links[front and #links + 1 - i or i]
    local domain, priority = link[2], link[3]
    local length = call(front and 'LPUSH' or 'RPUSH', self.at .. 'q:' .. domain .. ':' .. priority, link[4])
    if length == 1 then
      local priorities = self:priorities(domain)
      table.insert(priorities, priority)
      table.sort(priorities)
      call('HSET', self.at .. 'priorities', domain, cmsgpack.pack(priorities))
    end
    local added = domains[domain] or {count = 0, best = priority, owner = link[5] or ''}
    added.count, added.best = added.count + 1, math.min(added.best, priority)
    domains[domain] = added
  end
  for domain, added in pairs(domains) do
    call('ZINCRBY', self.at .. 'sizes', added.count, domain)
    local owner = call('HGET', self.at .. 'owners', domain)
    if not owner then
      self:wait(domain, added.owner, now)
    elseif not front and call('SISMEMBER', ROOT .. 'held:' .. owner, domain) == 1 then
      call('ZADD', ROOT .. 'grown:' .. owner, 'LT', added.best, domain)
    end
  end
  self:count(#links, 0)
end

function Crawl:add(links, roots)
  for _, root in ipairs(roots) do
    if self:see(root[1]) then call('RPUSH', self.at .. 'roots', root[2]) end
  end
  local fresh = {}
  for _, link in ipairs(links) do
    if link[1] == '' or self:see(link[1]) then fresh[#fresh + 1] = link end
  end
  self:push(fresh, false)
end

local function pack_entry(priority, domain, data)
  return priority .. ' ' .. domain .. ' ' .. data
end

-- Gives a link for `push`, with `first` in place of its key.
local function unpack_entry(entry, first)
  local priority, domain, data = string.match(entry, '^(%d+) (%S*) (.*)$')
  return {first, domain, tonumber(priority), data}
end

function Crawl:lease(domain, priority, data)
  local ticket = self.ticket
  self.ticket = ticket + self.step
  call('HSET', ROOT .. 'leases:' .. self.worker, ticket, pack_entry(priority, domain, data))
  return {ticket, priority, data}
end

function Crawl:pop(domain, most, below)
  local leases, priorities = {}, self:priorities(domain)
  local before = #priorities
  while #leases < most and priorities[1] and priorities[1] < below do
    local queue = self.at .. 'q:' .. domain .. ':' .. priorities[1]
    for _, data in ipairs(call('LPOP', queue, most - #leases)) do
      leases[#leases + 1] = self:lease(domain, priorities[1], data)
    end
    if call('EXISTS', queue) == 0 then table.remove(priorities, 1) end
  end
  local left = 0
  if #priorities == 0 then
    call('HDEL', self.at .. 'priorities', domain)
    call('ZREM', self.at .. 'sizes', domain)
  else
    if #priorities < before then
      call('HSET', self.at .. 'priorities', domain, cmsgpack.pack(priorities))
    end
    left = tonumber(call('ZINCRBY', self.at .. 'sizes', 0 - #leases, domain))
  end
  self:count(0 - #leases, #leases)
  local note = call('HMGET', ROOT .. 'gate:' .. domain, 'note', 'keep')
  return {domain, leases, left, (tonumber(note[2]) or 0) > now and note[1] or ''}
end

function Crawl:done(tickets)
  local count = 0
  for _, ticket in ipairs(tickets) do
    count = count + call('HDEL', ROOT .. 'leases:' .. self.worker, ticket)
  end
  self:count(0, 0 - count)
end

function Crawl:holds(domain)
  return call('SISMEMBER', ROOT .. 'held:' .. self.worker, domain) == 1
end

-- Opens the gate after `wait`, and hands the domain to `owner` if it still has a queue.
function Crawl:let_go(domain, wait, owner, why)
  local gate = ROOT .. 'gate:' .. domain
  call('SREM', ROOT .. 'held:' .. self.worker, domain)
  call('HSET', gate, 'holder', '', 'opens', now + wait)
  local keep = tonumber(call('HGET', gate, 'keep')) or 0
  call('PEXPIRE', gate, math.max(wait, keep - now) + 10000)
  if call('ZSCORE', self.at .. 'sizes', domain) then
    self:wait(domain, owner, now + wait, why)
  else
    call('HDEL', self.at .. 'owners', domain)
  end
end

local function leave(worker, settled)
  local facts = call('HMGET', ROOT .. 'worker:' .. worker, 'crawl', 'calls')
  call('ZREM', ROOT .. 'expiry', worker)
  if not facts[1] then return end
  local crawl = open_crawl(facts[1], worker)
  call('SREM', crawl.at .. 'workers', worker)
  for _, part in ipairs(settled) do
    if part[1] <= tonumber(facts[2]) then crawl:done(part[2]) end
  end
  local stored, links = call('HGETALL', ROOT .. 'leases:' .. worker), {}
  for i = 1, #stored, 2 do
    links[#links + 1] = unpack_entry(stored[i + 1], tonumber(stored[i]))
  end
  table.sort(links, function(a, b) return a[1] < b[1] end)
  crawl:push(links, true)
  crawl:count(0, 0 - #links)
  for _, domain in ipairs(call('SMEMBERS', ROOT .. 'held:' .. worker)) do
    crawl:let_go(domain, tonumber(call('HGET', ROOT .. 'gate:' .. domain, 'gap')) or 0, '')
  end
  local ready = call('ZRANGE', crawl.at .. 'ready:' .. worker, 0, -1, 'WITHSCORES')
  for i = 1, #ready, 2 do crawl:wait(ready[i], '', ready[i + 1]) end
  call('UNLINK', crawl.at .. 'ready:' .. worker)
  for _, name in ipairs({'worker:', 'leases:', 'held:', 'grown:', 'wanted:'}) do
    call('UNLINK', ROOT .. name .. worker)
  end
end

local function reap()
  for _, worker in ipairs(call('ZRANGEBYSCORE', ROOT .. 'expiry', '-inf', now)) do
    leave(worker, {})
  end
end
