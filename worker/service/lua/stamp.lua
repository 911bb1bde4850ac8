-- Sets one field of a run, if it still exists, to the present time.
local run, field = unpack(ARGV)
if redis.call('EXISTS', run_key(run)) == 1 then redis.call('HSET', run_key(run), field, now()) end
