-- The calls by which cluster.py keeps the partitions of a crawl in step.

function calls.stages()
  local found, names = {}, call('HGETALL', ROOT .. 'collections')
  for i = 1, #names, 2 do
    local name = names[i + 1]
    local facts = call('HMGET', open_crawl(name).key, 'seeded', 'over', 'confirmed', 'lost')
    found[names[i]] = {name, facts[1] == '1', facts[2] == '1', facts[3] == '1', facts[4] == '1'}
  end
  return found
end

function calls.flag(crawl, name)
  if crawl:running() then call('HSET', crawl.key, name, 1) end
end

-- Begins the crawl that home has, unless the collection's is no longer `last`.
function calls.follow(crawl, collection, last)
  if (call('HGET', ROOT .. 'collections', collection) or '') ~= last then return end
  calls.finish(open_crawl(last), false, true, '')
  calls.begin(crawl, collection, '')
end

-- False while there is a URL to fetch, and else a text that changes whenever one has come or gone.
function calls.emptied(crawl)
  if not crawl:running() then return false end
  reap()
  return crawl:is_empty() and (call('HGET', crawl.key, 'changes') or '0')
end

function calls.finish_unchanged(crawl, changes, alone, format)
  return calls.emptied(crawl) == changes and calls.finish(crawl, alone, false, format)
end

function calls.last_call(crawl)
  local facts = call('HMGET', ROOT .. 'worker:' .. crawl.worker, 'crawl', 'calls', 'called')
  return facts[1] and {facts[1], tonumber(facts[2]), now - (tonumber(facts[3]) or now)}
end
