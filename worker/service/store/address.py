"""A Redis URL, checked once and then handed to redis-py and Celery in their own dialects."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qs, quote, urlsplit

from redis.connection import parse_url

from scheduler_core.errors import InputError

_DEFAULT_PORT = 6379
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_COMMON_OPTIONS = ("db", "username", "password")
_OPTIONS = {
    "redis": _COMMON_OPTIONS,
    "unix": _COMMON_OPTIONS,
    "rediss": (*_COMMON_OPTIONS, *_TLS_FILES, "ssl_cert_reqs"),
}


@dataclass(frozen=True, kw_only=True)
class Address:
    """Where Redis is. Neither `str` nor `repr` shows the password."""

    scheme: str
    host: str = ""
    port: int = _DEFAULT_PORT
    socket: str = ""
    db: int = 0
    username: str = ""
    password: str = field(default="", repr=False)
    tls_files: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.socket or self._host_and_port()}"

    def tls_options(self) -> dict[str, object]:
        """Options for redis-py. They are spelt out because Celery would check no certificate."""
        if self.scheme != "rediss":
            return {}
        return {**self.tls_files, "ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}

    def broker_url(self) -> str:
        """The URL for Celery, password included. TLS is asked for apart, by `tls_options`."""
        login = ""
        if self.username or self.password:
            login = f"{quote(self.username, safe='')}:{quote(self.password, safe='')}@"
        if self.socket:
            return f"redis+socket://{login}{quote(self.socket)}?virtual_host={self.db}"
        return f"redis://{login}{self._host_and_port()}/{self.db}"

    def redact(self, text: str) -> str:
        """Takes the password out of a text that a library has made."""
        if self.password:
            for form in (self.password, quote(self.password, safe="")):
                text = text.replace(form, "***")
        return text

    def _host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(url: str) -> Address:
    """Errors quote no part of the URL: a stray `/` or `?` moves the password into any of them."""
    if not url.lower().startswith(tuple(f"{scheme}://" for scheme in _OPTIONS)):
        raise InputError("a Redis URL starts with redis://, rediss:// or unix://")
    try:
        parts = urlsplit(url)
        found = parse_url(parts.scheme + url[len(parts.scheme) :])  # type: ignore[no-untyped-call]
    except ValueError:
        raise _malformed("its host, port or database cannot be read") from None
    _check_strictly(parts, found)
    return Address(
        scheme=parts.scheme,
        socket=found.get("path", ""),
        tls_files={name: found[name] for name in _TLS_FILES if name in found},
        **{name: found[name] for name in ("host", "port", *_COMMON_OPTIONS) if name in found},
    )


def _check_strictly(parts: SplitResult, found: dict[str, Any]) -> None:
    """Refuses a URL with any part that would be ignored or unsafe.

    redis-py passes over what it does not understand, and lets a URL turn off TLS checks.
    """
    on_socket = parts.scheme == "unix"
    if parts.fragment or bool(parts.hostname) == on_socket or (on_socket and not parts.path):
        raise _malformed("it needs a host, or with unix:// the absolute path of a socket")
    if not 0 <= found.get("db", -1 if parts.path.strip("/") and not on_socket else 0) < 10**5:
        raise _malformed("its database is not a number")
    allowed = _OPTIONS[parts.scheme]
    if not parse_qs(parts.query, keep_blank_values=True).keys() <= set(allowed):
        raise _malformed(f"{parts.scheme}:// takes only the options {', '.join(allowed)}")
    if found.get("ssl_cert_reqs", "required") != "required":
        raise InputError(
            "rediss:// always checks certificates; name a private authority with ?ssl_ca_certs=FILE"
        )
    for name in _TLS_FILES:
        if name in found and not Path(found[name]).is_file():
            raise InputError(f"the Redis URL's {name} names no file")


def _malformed(cause: str) -> InputError:
    return InputError(f"bad Redis URL: {cause} (percent-encode / ? # and @ in a password)")
