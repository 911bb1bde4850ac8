-- The entries for the keys in ARGV, which then count as just used.
local entries = redis.call('HMGET', key('cache'), unpack(ARGV))
local used, time = {}, now()
for i, entry in ipairs(entries) do
  if entry then
    table.insert(used, time)
    table.insert(used, ARGV[i])
  end
end
if #used > 0 then redis.call('ZADD', key('cache', 'used'), unpack(used)) end
return entries
