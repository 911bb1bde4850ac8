-- Adds item number `index` to a run: a shard, a result from the client, or the seal that ends it.
-- After a shard, ARGV has its rows and its cost; after a result, what `record` takes.
-- Only the next item is taken, so a repeat adds nothing and a run can have no gap.
-- Gives how many messages to send, or nothing if the item was not taken.
local run, index, kind, pool, needs, payload = unpack(ARGV, 1, 6)
local own, items, stopped = unpack(redis.call('HMGET', run_key(run), 'pool', 'items', 'stopped'))
if not own or stopped or index ~= (items or '0') then return false end

redis.call('HINCRBY', run_key(run), 'items', 1)
if kind == 'seal' then
  redis.call('HSET', run_key(run), 'sealed', 1, 'info', payload, 'updated', now())
  return 0
end

redis.call('HINCRBY', run_key(run), 'rows_total', ARGV[7])
if kind == 'result' then
  record(run, 6)
  return 0
end

local shard = index
if pool ~= '' and pool ~= own then
  shard = index .. '@' .. pool
  local others = redis.call('HGET', run_key(run), 'other_pools') or ''
  if not string.find(others, pool .. '=', 1, true) then
    redis.call('HSET', run_key(run), 'other_pools', others .. ' ' .. pool .. '=' .. needs)
  end
end
local _, wanted = wakeups(pool_of(run, shard), add_shard(run, shard, payload, tonumber(ARGV[8])))
return wanted
