-- Deletes the oldest run that a client has collected, and gives 0 if there is none. DEL, not
-- UNLINK, so that the caller sees the memory come free.
local run = redis.call('ZPOPMIN', key('collected'))[1]
if not run then return 0 end

redis.call('DEL', run_key(run), run_key(run, 'attempts'), run_key(run, 'results'))
redis.call('ZREM', key('runs'), run)
return 1
