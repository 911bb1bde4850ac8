-- Stores the pairs of key and entry that end ARGV, then drops the least recently used entries
-- until the cache fits its cap.
local OVERHEAD = 300 -- bytes that Redis spends on an entry's key and bookkeeping
local cap, time = tonumber(ARGV[1]), now()

local function size_of(name)
  local size = redis.call('HSTRLEN', key('cache'), name)
  return size > 0 and size + OVERHEAD or 0
end

local bytes = tonumber(redis.call('GET', key('cache', 'bytes')) or 0)
local used = {}
for i = 2, #ARGV, 2 do
  bytes = bytes - size_of(ARGV[i]) + #ARGV[i + 1] + OVERHEAD
  table.insert(used, time)
  table.insert(used, ARGV[i])
end
redis.call('HSET', key('cache'), unpack(ARGV, 2))
redis.call('ZADD', key('cache', 'used'), unpack(used))

while bytes > cap do
  local oldest = redis.call('ZPOPMIN', key('cache', 'used'))[1]
  if not oldest then
    bytes = 0
    break
  end
  bytes = bytes - size_of(oldest)
  redis.call('HDEL', key('cache'), oldest)
end
redis.call('SET', key('cache', 'bytes'), string.format('%d', bytes))
