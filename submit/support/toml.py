"""The TOML files that users write: manifests and waivers."""

from pathlib import Path
from typing import TypeVar

import msgspec

from scheduler_core.errors import InputError

T = TypeVar("T")


def read_toml(path: Path, kind: type[T], newest_format: int) -> T:
    try:
        table = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
        stored_format = table.get("format")
        if isinstance(stored_format, int) and stored_format > newest_format:
            raise InputError(f"{path}: format {stored_format} needs a newer gcnsched")
        return msgspec.convert(table, kind)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text") from error
    except (msgspec.DecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from error
