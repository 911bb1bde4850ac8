"""Decompression that stops at the size limit and notices a file cut short."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Final

from scheduler_core.errors import InputError
from submit.inputs.content import HEAD_BYTES, Data, as_stream, check_size, form_of

# zstd unpacks a byte to at most 2^15, so one step gives at most 32 MiB.
_ZSTD_STEP_BYTES: Final = 1 << 10
_GZIP_STEP_BYTES: Final = 1 << 16
_KEPT_ON_TRUST: Final = 64 << 20
_DEEPEST: Final = 8


def gunzip(data: Data) -> bytes:
    return _whole(_gzip_pieces, data)


def unzstd(data: Data) -> bytes:
    return _whole(_zstd_pieces, data)


def inflate(data: bytes, size: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, size + 1)
    except zlib.error as error:
        raise InputError(f"damaged zlib data: {error}") from error


def inner_head(data: Data) -> bytes:
    """How the data starts once all compression is undone, as far as that can be read."""
    for _ in range(_DEEPEST):
        pieces = {"gzip": _gzip_pieces, "zstd": _zstd_pieces}.get(form_of(data))
        if pieces is None:
            break
        head = io.BytesIO()
        with suppress(InputError):
            for piece in pieces(data):
                if head.write(piece) and head.tell() >= 4 * HEAD_BYTES:  # a block of zstd fits
                    break
        data = head.getvalue()
    return data[:HEAD_BYTES]


def _whole(pieces: Callable[[Data], Iterator[bytes]], data: Data) -> bytes:
    """What is large is first only counted, so that refusing it takes little memory."""
    kept, size = io.BytesIO(), 0
    for piece in pieces(data):
        size += len(piece)
        check_size(size)
        if size <= _KEPT_ON_TRUST:
            kept.write(piece)
    if size > _KEPT_ON_TRUST:
        kept = io.BytesIO()
        kept.writelines(pieces(data))
    return kept.getvalue()


def _gzip_pieces(data: Data) -> Iterator[bytes]:
    stream = gzip.GzipFile(fileobj=as_stream(data), mode="rb")
    try:
        while piece := stream.read1(_GZIP_STEP_BYTES):
            yield piece
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(f"truncated or damaged gzip data: {error}") from error


def _zstd_pieces(data: Data) -> Iterator[bytes]:
    """Unpacks frame by frame, since the library's stream reader takes truncation for the end."""
    import zstandard

    decompressor = zstandard.ZstdDecompressor()
    position = 0
    while position < len(data):
        frame = decompressor.decompressobj()
        while not frame.eof:
            step = data[position : position + _ZSTD_STEP_BYTES]
            if not step:
                raise InputError("truncated zstd data")
            try:
                yield frame.decompress(step)
            except zstandard.ZstdError as error:
                raise InputError(f"damaged zstd data: {error}") from error
            position += len(step) - len(frame.unused_data)
