-- Replaces a shard with the packed parts that end ARGV, which together hold its units.
local token, run, shard = ARGV[1], ARGV[2], ARGV[3]
if not retire(token, run, shard) then return end

for i = 4, #ARGV do add_shard(run, shard .. '.' .. (i - 4), ARGV[i]) end
count('splits', 1)
