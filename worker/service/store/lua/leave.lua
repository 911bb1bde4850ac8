-- A worker whose slots have stopped hands their shards back, at no cost in attempts.
local worker = ARGV[1]
for _, token in ipairs(redis.call('HKEYS', key('holds'))) do
  if string.sub(token, 1, #worker + 1) == worker .. '/' then
    local run, shard = end_lease(token)
    if is_pending(run, shard) then offer(run, shard) end
  end
end
redis.call('ZREM', key('workers'), worker)
redis.call('HDEL', key('workers', 'info'), worker)
