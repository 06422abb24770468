-- The calls of state/base.py, each for one partition.

local calls = {}

local function pairs_of(flat)
  local result = {}
  for i = 1, #flat, 2 do result[flat[i]] = tonumber(flat[i + 1]) end
  return result
end

local function set_format(number)
  local identity = call('GET', ROOT .. 'identity')
  if identity then call('SET', ROOT .. 'identity', number .. string.match(identity, ' .*')) end
end

local function any_running()
  for _, name in ipairs(call('HVALS', ROOT .. 'collections')) do
    if open_crawl(name):running() then return true end
  end
  return false
end

function calls.crawls()
  local found, names = {}, call('HGETALL', ROOT .. 'collections')
  for i = 1, #names, 2 do
    local crawl = open_crawl(names[i + 1])
    local facts = call('HMGET', crawl.key, 'plan', 'seeded', 'over', 'counts', 'version', 'revision')
    found[names[i]] = {
      crawl.name, facts[1], facts[2] == '1', facts[3] == '1', facts[4] or '{}',
      tonumber(facts[5]) or 0, facts[6] or '',
    }
  end
  return found
end

function calls.begin(crawl, collection, plan)
  local last = call('HGET', ROOT .. 'collections', collection)
  if last == crawl.name or (last and open_crawl(last):running()) then return false end
  call('HSET', crawl.key, 'plan', plan, 'seeded', 0, 'over', 0, 'queued', 0, 'leased', 0)
  call('HSET', ROOT .. 'collections', collection, crawl.name)
  if last then call('DEL', open_crawl(last).key) end
  return true
end

function calls.revise(crawl, version, revision, format)
  local last = tonumber(call('HGET', crawl.key, 'version')) or 0
  if not crawl:running() or version ~= last + 1 then return false end
  set_format(format)
  call('HSET', crawl.key, 'version', version, 'revision', revision)
  crawl.changed = true
  return true
end

function calls.seed(crawl, links, roots, last)
  if not crawl:running() then return false end
  crawl:add(links, roots)
  if last then call('HSET', crawl.key, 'seeded', 1) end
  return true
end

function calls.see(crawl, keys)
  if not crawl:running() then return false end
  for _, key in ipairs(keys) do crawl:see(key) end
  return true
end

function calls.finish(crawl, alone, force, format)
  if not crawl:running() then return false end
  reap()
  local workers = call('SMEMBERS', crawl.at .. 'workers')
  if not force and (not crawl:is_empty() or (alone and #workers > 0)) then return false end
  call('UNLINK', crawl.at .. 'notes')  -- first, so that a full Redis lets the rest through
  for _, worker in ipairs(workers) do leave(worker, {}) end
  call('HSET', crawl.key, 'over', 1, 'queued', 0, 'leased', 0)
  call('SADD', ROOT .. 'to-free', crawl.name)
  call('HDEL', crawl.key, 'version', 'revision')
  if not any_running() then set_format(format) end
  return true
end

function calls.to_free()
  return call('SMEMBERS', ROOT .. 'to-free')
end

function calls.join(crawl, ttl, format)
  if not crawl:running() then return false end
  set_format(format)
  keep_time()
  call('HSET', ROOT .. 'worker:' .. crawl.worker, 'crawl', crawl.name, 'calls', 0, 'about', '')
  call('ZADD', ROOT .. 'expiry', now + ttl, crawl.worker)
  call('SADD', crawl.at .. 'workers', crawl.worker)
  return true
end

local function add_counts(crawl, more)
  local counts = call('HGET', crawl.key, 'counts') or '{}'
  if not next(more) then return counts end
  -- By hand, because cjson keeps only 14 digits of a number.
  local totals, parts = cjson.decode(counts), {}
  for name, amount in pairs(more) do totals[name] = (totals[name] or 0) + amount end
  for name, total in pairs(totals) do
    parts[#parts + 1] = cjson.encode(name) .. string.format(':%.0f', total)
  end
  counts = '{' .. table.concat(parts, ',') .. '}'
  call('HSET', crawl.key, 'counts', counts)
  return counts
end

-- Only home is given the worker's `news`, and tells of the crawl as a whole.
function calls.beat(crawl, ttl, news)
  local worker = crawl.worker
  call('ZADD', ROOT .. 'expiry', now + ttl, worker)
  reap()
  local facts = call('HMGET', crawl.key, 'queued', 'leased', 'deferred_due', 'version')
  local grown, wanted = ROOT .. 'grown:' .. worker, ROOT .. 'wanted:' .. worker
  local due = call('ZCOUNT', crawl.at .. 'ready:', '-inf', now)
    + call('ZCOUNT', crawl.at .. 'ready:' .. worker, '-inf', now)
  local heartbeat = {
    now = now, queued = tonumber(facts[1]), leased = tonumber(facts[2]), due = due > 0,
    grown = pairs_of(call('ZRANGE', grown, 0, -1, 'WITHSCORES')), wanted = call('SMEMBERS', wanted),
    deferred = call('LLEN', crawl.at .. 'deferred'), deferred_due = tonumber(facts[3]) or 0,
  }
  call('DEL', grown, wanted)
  if not news then return heartbeat end
  local busy, about, counts, roots = unpack(news)
  call(busy and 'SADD' or 'SREM', crawl.at .. 'busy', worker)
  if about then call('HSET', ROOT .. 'worker:' .. worker, 'about', about) end
  heartbeat.workers = call('SMEMBERS', crawl.at .. 'workers')
  heartbeat.busy = #call('SINTER', crawl.at .. 'busy', crawl.at .. 'workers')
  heartbeat.counts = add_counts(crawl, counts)
  heartbeat.roots = call('LRANGE', crawl.at .. 'roots', roots, -1)
  heartbeat.version = tonumber(facts[4]) or 0
  return heartbeat
end

function calls.leave(crawl, settled)
  leave(crawl.worker, settled)
end

function calls.add(crawl, links, roots)
  crawl:add(links, roots)
end

-- Each entry is {text in hex, links, roots}. It leaves the feed as it is queued, seen or not.
function calls.consume(crawl, feed, kind, entries)
  local taken = {}
  for i, entry in ipairs(entries) do
    local text = string.gsub(entry[1], '..', function(x) return string.char(tonumber(x, 16)) end)
    taken[i] = take_from_feed(feed, kind, text)
    if taken[i] then
      crawl:add({}, entry[3])
      for _, link in ipairs(entry[2]) do crawl:see(link[1]) end
      crawl:push(entry[2], false)
    end
  end
  return taken
end

function calls.defer(crawl, links, wait)
  for _, link in ipairs(links) do
    call('RPUSH', crawl.at .. 'deferred', pack_entry(link[3], link[2], link[4]))
  end
  local due = tonumber(call('HGET', crawl.key, 'deferred_due')) or 0
  call('HSET', crawl.key, 'deferred_due', math.max(due, now + wait))
  crawl.changed = true
end

function calls.recall(crawl, most)
  local links = {}
  for i, entry in ipairs(call('LPOP', crawl.at .. 'deferred', most) or {}) do
    links[i] = unpack_entry(entry, '')
  end
  crawl:push(links, false)
  return #links
end

function calls.adopt(crawl, links)
  local tickets = {}
  for i, link in ipairs(links) do
    if link[1] ~= '' then crawl:see(link[1]) end
    tickets[i] = crawl:lease(link[2], link[3], link[4])[1]
  end
  crawl:count(0, #links)
  return tickets
end

function calls.claim(crawl, most, each, gap, look_again, right_of_way)
  local worker, due, batches = crawl.worker, {}, {}
  for _, owner in ipairs({'', worker}) do
    local ready = crawl.at .. 'ready:' .. owner
    for _, domain in ipairs(call('ZRANGEBYSCORE', ready, '-inf', now, 'LIMIT', 0, most - #due)) do
      call('ZREM', ready, domain)
      due[#due + 1] = domain
    end
  end
  for _, domain in ipairs(due) do
    local key = ROOT .. 'gate:' .. domain
    local gate = call('HMGET', key, 'holder', 'opens', 'waiter')
    local holder, opens, waiter = gate[1] or '', tonumber(gate[2]) or 0, gate[3]
    if holder ~= '' then
      call('HSETNX', key, 'waiter', worker)
      call('SADD', ROOT .. 'wanted:' .. holder, domain)
      crawl:wait(domain, worker, now + look_again, 'another crawl')
    elseif opens > now then
      call('HSETNX', crawl.at .. 'why', domain, 'delay')
      crawl:wait(domain, worker, opens)
    elseif waiter and waiter ~= worker and now < opens + right_of_way then
      crawl:wait(domain, worker, now + look_again, 'another crawl')
    else
      call('HSET', key, 'holder', worker, 'gap', gap)
      call('HDEL', key, 'waiter')
      call('PERSIST', key)
      call('SADD', ROOT .. 'held:' .. worker, domain)
      call('HSET', crawl.at .. 'owners', domain, worker)
      call('HDEL', crawl.at .. 'why', domain)
      batches[#batches + 1] = crawl:pop(domain, each, math.huge)
    end
  end
  return batches
end

function calls.refill(crawl, refills)
  local batches = {}
  for _, refill in ipairs(refills) do
    if crawl:holds(refill[1]) then
      call('HSET', ROOT .. 'gate:' .. refill[1], 'gap', refill[4])
      batches[#batches + 1] = crawl:pop(refill[1], refill[2], refill[3])
    end
  end
  return batches
end

function calls.release(crawl, releases)
  for _, release in ipairs(releases) do
    local domain, unused, wait, why, owner, note, keep = unpack(release)
    if crawl:holds(domain) then
      local tickets, links = {}, {}
      for i, lease in ipairs(unused) do
        tickets[i], links[i] = lease[1], {'', domain, lease[2], lease[3]}
      end
      crawl:done(tickets)
      crawl:push(links, true)
      call('HSET', ROOT .. 'gate:' .. domain, 'note', note, 'keep', now + keep)
      crawl:let_go(domain, wait, owner, why)
    end
  end
end

function calls.done(crawl, tickets)
  crawl:done(tickets)
end

function calls.spend(crawl, charges)
  local refusals, sums = {}, crawl.at .. 'sums'
  for i, charge in ipairs(charges) do
    local key, limits = charge[1], charge[2]
    refusals[i] = false
    if call('SISMEMBER', crawl:seen():key(key), key) == 0 then
      for _, limit in ipairs(limits) do
        local full = (tonumber(call('HGET', sums, limit[1])) or 0) >= limit[2]
        refusals[i] = refusals[i] or (full and limit[1])
      end
      if not refusals[i] then
        crawl:see(key)
        for _, limit in ipairs(limits) do call('HINCRBY', sums, limit[1], 1) end
      end
    end
  end
  return refusals
end

function calls.tally(crawl, amounts)
  local sums = {}
  for name, amount in pairs(amounts) do
    call('HSETNX', crawl.at .. 'since', name, now)
    local since = tonumber(call('HGET', crawl.at .. 'since', name))
    sums[name] = {call('HINCRBY', crawl.at .. 'sums', name, amount), since}
  end
  return sums
end

function calls.book_turns(_, turns)
  local waits = {}
  for i, turn in ipairs(turns) do
    local key, gap, longest = ROOT .. 'turn:' .. turn[1], turn[2], turn[3]
    local time = math.max(tonumber(call('GET', key)) or now, now)
    waits[i] = math.ceil(time - now)
    if waits[i] <= longest then call('SET', key, time + gap, 'PX', math.ceil(waits[i] + gap) + 1) end
  end
  return waits
end

function calls.put_notes(crawl, notes)
  for _, note in ipairs(notes) do call('HSET', crawl.at .. 'notes', note[1], note[2]) end
end

function calls.replace_gate_note(_, domain, old, new)
  if call('HGET', ROOT .. 'gate:' .. domain, 'note') ~= old then return false end
  call('HSET', ROOT .. 'gate:' .. domain, 'note', new)
  return true
end

function calls.priorities(crawl, domain)
  return crawl:priorities(domain)
end

function calls.overview(crawl, most)
  local function waiting(domain)
    local owner = call('HGET', crawl.at .. 'owners', domain)
    return {
      domain, tonumber(call('ZSCORE', crawl.at .. 'sizes', domain)),
      tonumber(call('ZSCORE', crawl.at .. 'ready:' .. owner, domain)) or cjson.null,
      call('HGET', crawl.at .. 'why', domain) or '',
    }
  end
  local workers, largest, latest = {}, {}, {}
  local owners = call('SMEMBERS', crawl.at .. 'workers')
  for _, worker in ipairs(owners) do
    if tonumber(call('ZSCORE', ROOT .. 'expiry', worker)) > now then
      workers[worker] = call('HGET', ROOT .. 'worker:' .. worker, 'about')
    end
  end
  for i, domain in ipairs(call('ZREVRANGE', crawl.at .. 'sizes', 0, most - 1)) do
    largest[i] = waiting(domain)
  end
  owners[#owners + 1] = ''
  for _, owner in ipairs(owners) do
    local ready = crawl.at .. 'ready:' .. owner
    for _, domain in ipairs(call('ZREVRANGEBYSCORE', ready, '+inf', now + 1, 'LIMIT', 0, most)) do
      latest[#latest + 1] = waiting(domain)
    end
  end
  local facts = call('HMGET', crawl.key, 'queued', 'leased')
  return {
    now, workers, tonumber(facts[1]) or 0, tonumber(facts[2]) or 0,
    call('ZCARD', crawl.at .. 'sizes'), largest, latest, call('LLEN', crawl.at .. 'deferred'),
  }
end
