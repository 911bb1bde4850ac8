-- The whole service at one instant: {shards waiting, shards held, live workers, counters}.
local waiting = 0
for _, pool in ipairs(redis.call('SMEMBERS', key('pools'))) do
  waiting = waiting + shards_waiting(pool)
end

local workers = {}
for i, worker in ipairs(redis.call('ZRANGE', key('workers'), now(), '+inf', 'BYSCORE')) do
  workers[i] = redis.call('HGET', key('workers', 'info'), worker)
end

-- A dead worker's leases stay until a live one reaps them. Their shards are waiting all the same.
local held = redis.call('ZCOUNT', key('leases'), now(), '+inf')
for _, token in ipairs(redis.call('ZRANGE', key('leases'), '-inf', now(), 'BYSCORE')) do
  if is_pending(string.match(redis.call('HGET', key('holds'), token), '(%S+) (%S+)')) then
    waiting = waiting + 1
  end
end

local counters = redis.call('HGETALL', key('metrics'))
table.insert(counters, 'cache_bytes')
table.insert(counters, redis.call('GET', key('cache', 'bytes')) or '0')
return {waiting, held, workers, counters}
