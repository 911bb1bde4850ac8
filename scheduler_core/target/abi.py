"""What a compiled kernel expects of its launch, as its descriptor and metadata say."""

from typing import NamedTuple


class Argument(NamedTuple):
    offset: int
    size: int
    kind: str  # such as global_buffer, by_value or hidden_group_size_x


class KernelAbi(NamedTuple):
    """The defaults are for code that is not for HSA, of which nothing is known."""

    arguments: tuple[Argument, ...] = ()
    user_sgprs: tuple[str, ...] = ()  # those of USER_SGPRS that it asks for
    user_sgpr_count: int = 0
    group_ids: tuple[bool, bool, bool] = (False, False, False)
    item_dimensions: int = 1  # in which it asks for a work-item's place
    preloaded: tuple[int, int] = (0, 0)  # the first word of the arguments in SGPRs, and the count
    required_size: tuple[int, int, int] | None = None  # of a work-group
    largest_size: int = 1024
    vector_registers: int = 0  # that it asks for, which may be more than it uses


# In the order in which they fill the first SGPRs, with their sizes.
USER_SGPRS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_segment_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
    "private_segment_size": 1,
}
