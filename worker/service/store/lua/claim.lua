-- Leases the next shard in any of the pools that end ARGV. It comes from the run that has had
-- the fewest shards so far, which is how a small run overtakes a large one.
local token, lease_seconds = ARGV[1], ARGV[2]

local function least_served()
  local best_pool, best_run, fewest
  for i = 3, #ARGV do
    local run, claims = unpack(redis.call('ZRANGE', key('pool', ARGV[i]), 0, 0, 'WITHSCORES'))
    if run and (not fewest or tonumber(claims) < fewest) then
      best_pool, best_run, fewest = ARGV[i], run, tonumber(claims)
    end
  end
  return best_pool, best_run
end

local function next_shard()
  while true do
    local pool, run = least_served()
    if not run then return end
    local shard = redis.call('ZPOPMIN', run_key(run, todo(run, pool)))[1]
    if not shard then
      redis.call('ZREM', key('pool', pool), run)
    elseif pool_of(run, shard) ~= pool then
      offer(run, shard) -- A worker of an earlier release has reaped it into the run's own pool.
    else
      redis.call('ZADD', key('pool', pool), redis.call('HINCRBY', run_key(run), 'claims', 1), run)
      return run, shard
    end
  end
end

-- The token holds a shard already if the reply to its first claim was lost.
local run, shard = end_lease(token)
if not (run and is_pending(run, shard)) then run, shard = next_shard() end
if not run then return false end

redis.call('HSET', key('holds'), token, run .. ' ' .. shard)
redis.call('ZADD', key('leases'), now() + lease_seconds, token)
local pool, spec = pool_of(run, shard), redis.call('HGET', run_key(run), 'spec')
local attempts = redis.call('HGET', run_key(run, 'attempts'), shard)
return {run, shard, pool, spec, redis.call('HGET', run_key(run, 'shards'), shard), attempts or 0}
