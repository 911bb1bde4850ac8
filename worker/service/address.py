"""A Redis URL, checked once and then handed to redis-py and Celery in their own dialects."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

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
        """Text of a library's making, without the password."""
        if self.password:
            for form in (self.password, quote(self.password, safe="")):
                text = text.replace(form, "***")
        return text

    def _host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(url: str) -> Address:
    """Errors quote no part of the URL: a stray `/` or `?` moves the password into any of them."""
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise _malformed("its host or port cannot be read") from None
    if parts.scheme not in _OPTIONS or "://" not in url:
        raise InputError("a Redis URL starts with redis://, rediss:// or unix://")
    on_socket = parts.scheme == "unix"
    if parts.fragment or (parts.hostname if on_socket else not parts.hostname):
        raise _malformed("it needs a host, or with unix:// an absolute path")
    if on_socket and not parts.path:
        raise _malformed("it names no socket")
    options = _read_options(parts)
    db = options.get("db") or ("" if on_socket else parts.path.strip("/")) or "0"
    if not re.fullmatch(r"[0-9]{1,5}", db):
        raise _malformed("its database is not a number")
    return Address(
        scheme=parts.scheme,
        host=parts.hostname or "",
        port=_DEFAULT_PORT if port is None else port,
        socket=unquote(parts.path) if on_socket else "",
        db=int(db),
        username=unquote(parts.username or "") or options.get("username", ""),
        password=unquote(parts.password or "") or options.get("password", ""),
        tls_files={name: options[name] for name in _TLS_FILES if name in options},
    )


def _read_options(parts: SplitResult) -> dict[str, str]:
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    allowed = _OPTIONS[parts.scheme]
    if not options.keys() <= set(allowed):
        raise _malformed(f"{parts.scheme}:// takes only the options {', '.join(allowed)}")
    if options.get("ssl_cert_reqs", "required") != "required":
        raise InputError(
            "rediss:// always checks certificates; name a private authority with ?ssl_ca_certs=FILE"
        )
    for name in _TLS_FILES:
        if name in options and not Path(options[name]).is_file():
            raise InputError(f"the Redis URL's {name} names no file")
    return options


def _malformed(cause: str) -> InputError:
    return InputError(f"bad Redis URL: {cause} (percent-encode / ? # and @ in a password)")
