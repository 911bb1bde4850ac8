-- Notes of a run, if it still exists, that its client is `alive`, or has `collected` it.
local run, event = unpack(ARGV)
local created = redis.call('HGET', run_key(run), 'created')
if not created then return end

if event == 'alive' then
  redis.call('HSET', run_key(run), 'client_seen', now())
else
  redis.call('ZADD', key('collected'), created, run)
end
