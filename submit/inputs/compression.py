"""Decompression that stops at the size limit and notices a file cut short."""

import gzip
import io
import zlib
from typing import Final

from scheduler_core.errors import InputError
from submit.inputs.content import check_size, read_all

# zstd unpacks a byte to at most 2^15, so one step never overshoots the limit by much.
_ZSTD_STEP_BYTES: Final = 1 << 12


def gunzip(data: bytes) -> bytes:
    try:
        return read_all(gzip.GzipFile(fileobj=io.BytesIO(data)).read)
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(f"truncated or damaged gzip data: {error}") from error


def inflate(data: bytes, size: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, size + 1)
    except zlib.error as error:
        raise InputError(f"damaged zlib data: {error}") from error


def unzstd(data: bytes) -> bytes:
    """Frame by frame, since the library's stream reader takes truncation for the end."""
    import zstandard

    decompressor = zstandard.ZstdDecompressor()
    unpacked = io.BytesIO()
    position = 0
    while position < len(data):
        frame = decompressor.decompressobj()
        while not frame.eof:
            step = data[position : position + _ZSTD_STEP_BYTES]
            if not step:
                raise InputError("truncated zstd data")
            try:
                unpacked.write(frame.decompress(step))
            except zstandard.ZstdError as error:
                raise InputError(f"damaged zstd data: {error}") from error
            check_size(unpacked.tell())
            position += len(step) - len(frame.unused_data)
    return unpacked.getvalue()
