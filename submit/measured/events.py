"""Traces in JSON, from rocprofv3 and from PyTorch's profiler. They are read as streams."""

from collections.abc import Iterator
from typing import IO, Any, Final

import ijson

from scheduler_core.errors import InputError
from submit.measured.tables import NoTrace
from submit.measured.tally import Tally, shape_of

_TOOL: Final = "rocprofiler-sdk-tool"
_BOM: Final = b"\xef\xbb\xbf"


def read_json(stream: IO[bytes], tally: Tally) -> None:
    head = stream.read(256)

    def items(prefix: str) -> Iterator[Any]:
        stream.seek(len(_BOM) * head.startswith(_BOM))
        yield from ijson.items(stream, prefix)

    try:
        if _TOOL.encode() in head:
            _read_rocprofv3(items, tally)
        else:
            _read_pytorch(items, tally)
    except ijson.JSONError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"it is cut short or damaged: {cause}") from None
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"it is damaged: a launch has no proper {error}") from None


def _read_rocprofv3(items: Any, tally: Tally) -> None:
    gpus = {each["id"]["handle"]: each["name"] for each in items(f"{_TOOL}.item.agents.item")}
    symbols = items(f"{_TOOL}.item.kernel_symbols.item")
    names = {each["kernel_id"]: each["kernel_name"] for each in symbols}
    for launch in items(f"{_TOOL}.item.buffer_records.kernel_dispatch.item"):
        said = launch["dispatch_info"]
        group, grid = (
            [said[key][axis] for axis in "xyz"] for key in ("workgroup_size", "grid_size")
        )
        times = tally.times(
            names[said["kernel_id"]], shape_of(group, grid, said["group_segment_size"])
        )
        times.add(launch["end_timestamp"] - launch["start_timestamp"])
        tally.gpus.update(filter(None, [gpus.get(said["agent_id"]["handle"])]))


def _read_pytorch(items: Any, tally: Tally) -> None:
    for device in items("deviceProperties.item"):
        if "NVIDIA" in device.get("name", "") or "Tesla" in device.get("name", ""):
            raise InputError(f"it is of another GPU: {device['name']}")
        if "computeMajor" in device:
            tally.gpus.add(f"gfx{device['computeMajor']}{device['computeMinor']}")
    found = False
    for event in items("traceEvents.item"):
        if str(event.get("cat")).lower() == "kernel" and "dur" in event:
            said, found = event.get("args", {}), True
            group = said.get("block", [])
            grid = [size * count for size, count in zip(group, said.get("grid", []), strict=False)]
            shape = shape_of(group, grid, said.get("shared memory"))
            tally.times(event["name"], shape).add(round(1000 * float(event["dur"])))
    if not found:
        raise NoTrace("it is JSON without a kernel's launch")
