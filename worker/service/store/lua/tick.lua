-- Every worker runs this once a second. It marks the worker as live and reaps expired leases.
-- For each of the pools that end ARGV it gives {messages queued, messages to send}.
local worker, info = ARGV[1], ARGV[2]
local lease_seconds, time = tonumber(ARGV[3]), now()

local function register()
  redis.call('ZADD', key('workers'), time + lease_seconds, worker)
  redis.call('HSET', key('workers', 'info'), worker, info)
  for _, dead in ipairs(redis.call('ZRANGE', key('workers'), '-inf', time, 'BYSCORE')) do
    redis.call('ZREM', key('workers'), dead)
    redis.call('HDEL', key('workers', 'info'), dead)
  end
end

-- If no reaper could run, perhaps no heartbeat could: an outage must cost nobody an attempt.
local function excuse_outage()
  local last = tonumber(redis.call('SET', key('reaped'), time, 'GET') or 0)
  if time - last < lease_seconds / 2 then return end
  for _, token in ipairs(redis.call('ZRANGE', key('leases'), 0, -1)) do
    redis.call('ZADD', key('leases'), 'GT', time + lease_seconds, token)
  end
end

local function reap()
  for _, token in ipairs(redis.call('ZRANGE', key('leases'), '-inf', time, 'BYSCORE')) do
    local run, shard = end_lease(token)
    if run and is_pending(run, shard) then
      write(run, 'attempts', 'HINCRBY', shard, 1)
      offer(run, shard)
      redis.call('HINCRBY', run_key(run), 'retries', 1)
      count('retries', 1)
    end
  end
end

register()
excuse_outage()
reap()
local queues = {}
for i = 4, #ARGV do queues[i - 3] = {wakeups(ARGV[i], shards_waiting(ARGV[i]))} end
return queues
