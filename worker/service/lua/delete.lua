-- Forgets a run. Synchronously, so that the caller can see the memory come free.
local run = ARGV[1]
redis.call('DEL', run_key(run), run_key(run, 'results'))
drop_parts(run)
redis.call('ZREM', key('runs'), run)
