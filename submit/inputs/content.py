"""What a file is, told by its first bytes, and its text."""

import io
import mmap
import os
import re
import stat
from typing import BinaryIO, Final, Literal, cast

import webencodings

from scheduler_core.errors import InputError
from scheduler_core.text import with_unix_line_ends

Data = bytes | mmap.mmap
Form = Literal[
    "bitcode",
    "ir",
    "mir",
    "assembly",
    "gzip",
    "zstd",
    "bundle",
    "text-bundle",
    "compressed-bundle",
    "offload-binary",
    "archive",
    "kpack",
    "spir-v",
    "elf",
    "empty",
    "unknown",
]

HEAD_BYTES: Final = 1 << 16
MAX_BYTES: Final = 2 << 30  # of one module or code object, and of what a file unpacks to
BUNDLE_MAGIC: Final = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_BUNDLE_MAGIC: Final = b"CCOB"
OFFLOAD_BINARY_MAGIC: Final = b"\x10\xff\x10\xad"

_CHUNK_BYTES: Final = 1 << 24
_MAGICS: Final[dict[bytes, Form]] = {
    b"BC\xc0\xde": "bitcode",
    b"\xde\xc0\x17\x0b": "bitcode",
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # pzstd starts with a skippable frame
    BUNDLE_MAGIC: "bundle",
    COMPRESSED_BUNDLE_MAGIC: "compressed-bundle",
    OFFLOAD_BINARY_MAGIC: "offload-binary",
    b"!<arch>\n": "archive",
    b"!<thin>\n": "archive",
    b"KPAK": "kpack",
    b"\x03\x02\x23\x07": "spir-v",
    b"\x7fELF": "elf",
}
_FIRST_STATEMENT: Final = re.compile(rb"^[ \t]*([^;#\s].*)", re.MULTILINE)
_IR_STATEMENT: Final = re.compile(
    rb"source_filename *=|target +(?:triple|datalayout) *=|module +asm |(?:define|declare) .*@"
    rb'|attributes +#|[@$!](?:[-\w$.]+|"[^"]*") *=|%(?:[-\w$.]+|"[^"]*") *= *type '
)
# YAML lets a file's first document start with a key, without the `---` above it.
_YAML_START: Final = re.compile(rb"---|%YAML |\w+ *:(?:\s|$)")
_MIR_SIGN: Final = re.compile(
    rb"^(?:--- +\||body: +\|| *body *: +\|.*\s+bb\.|tracksRegLiveness:)", re.MULTILINE
)
# HSA, PAL and Mesa each have directives of their own. A hand-written file may have none of them
# until its end, so AMD's commonest scalar instructions count too.
_ASSEMBLY_SIGN: Final = re.compile(
    rb"^[ \t]*\.(?:amdgcn_target|amdhsa_code_object_version|amdhsa_kernel|amdgpu_metadata"
    rb'|amd_amdgpu_isa|amdgpu_pal_metadata|amd_kernel_code_t|section[ \t]+"?\.AMDGPU\.config)\b'
    rb"|^[ \t]*s_(?:(?:load_(?:dword|b\d)\w*|mov_b32) +s[\[\d]|waitcnt +\w+cnt\(|endpgm[ \t]*$)",
    re.MULTILINE,
)


def form_of(data: Data) -> Form:
    """What kind of file this is, as far as its first `HEAD_BYTES` tell."""
    head = data[:HEAD_BYTES]
    for magic, form in _MAGICS.items():
        if head.startswith(magic):
            return form
    head = as_unix_text(head, "replace").encode()
    if BUNDLE_MAGIC + b"__START__" in head[:200]:
        return "text-bundle"
    statement = _FIRST_STATEMENT.search(head)
    if statement is None:
        return "ir" if head.strip().startswith(b";") else "unknown" if head.strip() else "empty"
    if _YAML_START.match(statement[1]) and _MIR_SIGN.search(head):
        return "mir"
    if _IR_STATEMENT.match(statement[1]):
        return "ir"
    return "assembly" if _ASSEMBLY_SIGN.search(head) else "unknown"


def as_unix_text(data: bytes, errors: str = "surrogateescape") -> str:
    """A user's file, with plain line ends. By default it keeps bytes that are no UTF-8."""
    try:
        text: str = webencodings.decode(data, "utf-8", errors)[0]
    except UnicodeDecodeError as error:
        raise InputError(f"truncated or damaged text: {error.reason}") from None
    return with_unix_line_ends(text)


def map_file(stream: BinaryIO) -> Data:
    """The file's content, mapped into memory.

    Only the parts that are looked at are read. A pipe is read whole, up to the size limit.
    """
    status = os.fstat(stream.fileno())
    if stat.S_ISREG(status.st_mode) and status.st_size and stream.tell() == 0:
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    read = io.BytesIO()
    while read.write(stream.read(_CHUNK_BYTES)):
        check_size(read.tell())
    return read.getvalue()


def as_stream(data: Data) -> BinaryIO:
    if isinstance(data, bytes):
        return io.BytesIO(data)
    data.seek(0)
    return cast(BinaryIO, data)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"larger than the limit of {MAX_BYTES >> 20} MiB; split it with llvm-split"
        )
