-- Linear hashing. Redis stores small collections compactly, so large ones are spread over small
-- buckets, and one bucket is split each time the average grows past `load`.

local call = redis.call

local function span_of(buckets)
  local span = 1
  while span * 2 <= buckets do span = span * 2 end
  return span
end

local Buckets = {}
Buckets.__index = Buckets

-- `kind` has the load, the commands that read and append, and the hash of a member.
local function open_buckets(name, kind)
  local stored = call('HMGET', name, 'buckets', 'size')
  local buckets = tonumber(stored[1]) or 1
  return setmetatable({
    name = name, kind = kind, buckets = buckets, span = span_of(buckets),
    size = tonumber(stored[2]) or 0,
  }, Buckets)
end

function Buckets:key(member)
  local hash = self.kind.hash(member)
  local index = hash % (self.span * 2)
  if index >= self.buckets then index = index - self.span end
  return self.name .. ':' .. index
end

function Buckets:save()
  while self.size > self.buckets * self.kind.load do
    local old = self.name .. ':' .. (self.buckets - self.span)
    local members = self.kind.read(old)
    call('DEL', old)
    self.buckets = self.buckets + 1
    self.span = span_of(self.buckets)
    local parts = {}
    for _, member in ipairs(members) do
      local key = self:key(member)
      parts[key] = parts[key] or {}
      table.insert(parts[key], member)
    end
    for key, part in pairs(parts) do call(self.kind.append, key, unpack(part)) end
  end
  call('HSET', self.name, 'buckets', self.buckets, 'size', self.size)
end
