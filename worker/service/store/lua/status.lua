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
local waiting, pools = 0, {}
for _, pool in ipairs(pools_of(run)) do
  local shards = waiting_in(run, pool)
  waiting = waiting + shards
  if shards > 0 then table.insert(pools, pool) end
end
for name, value in pairs({
  id = run,
  now = now(),
  shards_pending = redis.call('HLEN', run_key(run, 'shards')),
  shards_waiting = waiting,
  waiting_in = table.concat(pools, ' '),
}) do
  table.insert(fields, name)
  table.insert(fields, tostring(value))
end
return fields
