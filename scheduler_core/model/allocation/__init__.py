"""A forecast of how many vector registers LLVM's allocator will use for an order.

Pressure is only a floor. The allocator places each value once, at the lowest registers that are
free for its whole life, so tuples leave gaps. We play that through: it is many times cheaper
than llc, which lets a strategy choose among orders by what they will really need.
"""
