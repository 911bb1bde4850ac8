-- A run's fields and values, with those that are derived. Empty if the run is unknown.
local run = ARGV[1]
local stored = redis.call('HGETALL', run_key(run))
if #stored == 0 then return {} end

local fields = {}
for i = 1, #stored, 2 do
  if stored[i] ~= 'spec' and stored[i] ~= 'info' then
    table.insert(fields, stored[i])
    table.insert(fields, stored[i + 1])
  end
end
for name, value in pairs({
  id = run,
  now = now(),
  shards_pending = redis.call('HLEN', run_key(run, 'shards')),
  shards_waiting = redis.call('ZCARD', run_key(run, 'todo')),
}) do
  table.insert(fields, name)
  table.insert(fields, tostring(value))
end
return fields
