-- Adds item number `index` to a run: a shard, a result from the cache, or the seal that ends it.
-- After a shard, ARGV has its rows and its cost; after a result, what `record` takes.
-- Only the next item is taken, so a repeat adds nothing and a run can have no gap.
-- Gives how many messages to send, or nothing if the item was not taken.
local run, index, kind, payload = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local pool, items, stopped = unpack(redis.call('HMGET', run_key(run), 'pool', 'items', 'stopped'))
if not pool or stopped or index ~= (items or '0') then return false end

redis.call('HINCRBY', run_key(run), 'items', 1)
if kind == 'seal' then
  redis.call('HSET', run_key(run), 'sealed', 1, 'info', payload, 'updated', now())
  return 0
end

redis.call('HINCRBY', run_key(run), 'rows_total', ARGV[5])
if kind == 'result' then
  record(run, 4)
  return 0
end
local _, wanted = wakeups(pool, add_shard(run, index, payload, tonumber(ARGV[6])))
return wanted
