-- Tables of small values. A bucket is a list of members, each an 8-byte key and then its value.
-- ARGV: get, the table and keys; or put, the table and members, each after + (set) or - (delete).

local LISTS = {
  load = 24,
  append = 'RPUSH',
  read = function(key) return call('LRANGE', key, 0, -1) end,
  hash = function(member) return (struct.unpack('<I4', member)) end,
}
local items = open_buckets(ARGV[2], LISTS)

local function find(key)
  local bucket = items:key(key)
  for _, member in ipairs(LISTS.read(bucket)) do
    if string.sub(member, 1, 8) == key then return bucket, member end
  end
  return bucket, false
end

if ARGV[1] == 'get' then
  local found = {}
  for i = 3, #ARGV do found[i - 2] = select(2, find(ARGV[i])) end
  return found
end

items:save()  -- a full Redis refuses the first write of a script, and no later one
for i = 3, #ARGV do
  local bucket, old = find(string.sub(ARGV[i], 2, 9))
  if old then
    call('LREM', bucket, 1, old)
    items.size = items.size - 1
  end
  if string.sub(ARGV[i], 1, 1) == '+' then
    call('RPUSH', bucket, string.sub(ARGV[i], 2))
    items.size = items.size + 1
    if items.size > items.buckets * LISTS.load then items:save() end
  end
end
items:save()
return 0
