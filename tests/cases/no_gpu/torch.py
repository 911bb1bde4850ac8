"""Stands for PyTorch and a GPU, so that examples/triton runs up to the launch itself.

A launch does nothing, and takes a tenth less time if the hook has applied an order.
"""

from types import SimpleNamespace

import triton
from triton.backends.compiler import GPUTarget

float16 = "float16"
testing = SimpleNamespace(assert_close=lambda *_, **__: None)
clock = SimpleNamespace(milliseconds=0.0)


class Tensor:
    dtype = float16
    T = None

    def data_ptr(self):
        return 0

    def ptr_range(self):
        return 1 << 25

    def __matmul__(self, _):
        return self


def randn(*_, **__):
    return Tensor()


class Event:
    def __init__(self, enable_timing):
        self.at = None

    def record(self):
        self.at = clock.milliseconds

    def elapsed_time(self, end):
        return end.at - self.at


def launcher(_, metadata):
    def launch(*_):
        clock.milliseconds += 9 if getattr(metadata, "gcnsched", None) == "applied" else 10

    return launch


triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("hip", "gfx942", 64),
        get_device_interface=lambda: SimpleNamespace(Event=Event, synchronize=lambda: None),
        get_empty_cache_for_benchmark=lambda: None,
        clear_cache=lambda _: None,
        launcher_cls=launcher,
        utils=SimpleNamespace(
            get_device_properties=lambda _: {"max_shared_mem": 65536},
            load_binary=lambda *_: (None, None, 0, 0, 1024),
        ),
    )
)
