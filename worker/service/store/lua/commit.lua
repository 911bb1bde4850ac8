-- Replaces a shard with its result. The first commit wins, even from a holder whose lease has
-- expired; any other changes nothing and counts nothing.
local token, run, shard, compiled = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
if not retire(token, run, shard) then return 0 end

if compiled == '0' then redis.call('HSET', run_key(run), 'uncompiled', 1) end
record(run, 5)
return 1
