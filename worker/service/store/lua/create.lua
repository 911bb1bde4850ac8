-- Opens a run, unless it is open already. The rest of ARGV is its fields and their values.
local run, lifetime = ARGV[1], tonumber(ARGV[2])
if redis.call('EXISTS', run_key(run)) == 1 then return end

local time = now()
redis.call('HSET', run_key(run), 'created', time, 'updated', time, 'client_seen', time,
  'expires', time + lifetime, unpack(ARGV, 3))
redis.call('EXPIRE', run_key(run), lifetime)
redis.call('ZADD', key('runs'), time, run)
for _, index in ipairs({'runs', 'collected'}) do
  redis.call('ZREMRANGEBYSCORE', key(index), '-inf', time - lifetime)
end
