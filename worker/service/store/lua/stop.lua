-- Ends a run as cancelled or failed, unless it has ended already.
local run, state, cause = unpack(ARGV)
local pool, stopped, sealed = unpack(redis.call('HMGET', run_key(run), 'pool', 'stopped', 'sealed'))
local done = sealed and redis.call('EXISTS', run_key(run, 'shards')) == 0
if pool and not stopped and not done then stop(run, state, cause) end
