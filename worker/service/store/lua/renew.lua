-- A heartbeat. Gives 0 when the work is no longer wanted of this holder.
local token, run, shard, lease_seconds = unpack(ARGV)
if not is_holder(token, run, shard) then return 0 end
if not is_pending(run, shard) then
  end_lease(token)
  return 0
end

redis.call('ZADD', key('leases'), now() + lease_seconds, token)
return 1
