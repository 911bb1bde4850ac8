"""One connection to Redis, our Lua scripts on it, and what its failures mean."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any, Final, NamedTuple

import redis
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.retry import Retry

from worker.errors import Outage, ServiceError
from worker.service.store.address import Address
from worker.service.store.retry import through_outage

CONNECT_SECONDS: Final = 3.0
REPLY_SECONDS: Final = 10.0
STARTUP_GRACE_SECONDS: Final = 2.0  # for a daemon that was started along with Redis
_OLDEST_REDIS: Final = 7  # for script flags


class RedisFull(Outage):
    def __init__(self, address: Address) -> None:
        super().__init__(f"Redis at {address} is full; collect or cancel runs, or raise maxmemory")


class Memory(NamedTuple):
    used: int
    limit: int  # maxmemory; 0 if there is none
    policy: str


class Connection:
    """A connection to Redis, with our scripts.

    Safe to share between threads. Every script may be repeated when its reply is lost.
    """

    def __init__(self, address: Address, reply_seconds: float = REPLY_SECONDS) -> None:
        self.address = address
        self._client = redis.Redis(
            host=address.host,
            port=address.port,
            unix_socket_path=address.socket or None,
            db=address.db,
            username=address.username or None,
            password=address.password or None,
            ssl=bool(address.tls_options()),
            socket_connect_timeout=CONNECT_SECONDS,
            socket_timeout=reply_seconds,
            socket_keepalive=True,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
            **address.tls_options(),  # type: ignore[arg-type]
        )
        self._scripts: dict[tuple[str, bool], Script] = {}

    @contextmanager
    def commands(self) -> Iterator[Any]:
        """The redis-py client, its errors turned into ours, which never hold the password."""
        try:
            yield self._client
        except (redis.RedisError, OSError) as error:
            raise self._translate(error) from None

    def script(self, name: str, *args: bytes | str | float, when_full: bool = True) -> Any:
        """Run lua/NAME.lua. Unless `when_full`, a Redis at `maxmemory` refuses it untouched."""
        with self.commands() as client:
            if (name, when_full) not in self._scripts:
                shebang = "#!lua flags=allow-oom\n" if when_full else "#!lua\n"
                source = shebang + _lua("layout") + _lua(name)
                self._scripts[name, when_full] = client.register_script(source)
            return self._scripts[name, when_full](args=args)

    def memory(self) -> Memory:
        with self.commands() as client:
            info = client.info("memory")
        used = info["used_memory"] - info.get("mem_not_counted_for_evict", 0)
        return Memory(used, info.get("maxmemory", 0), info.get("maxmemory_policy", ""))

    def close(self) -> None:
        self._client.close()

    def _translate(self, error: Exception) -> ServiceError:
        cause = self.address.redact(" ".join(str(error).split()))
        if isinstance(error, redis.OutOfMemoryError):
            return RedisFull(self.address)
        if isinstance(error, redis.AuthenticationError | redis.exceptions.NoPermissionError):
            return ServiceError(f"Redis at {self.address} refused us: {cause}")
        lost = isinstance(error, redis.ConnectionError | redis.TimeoutError | OSError)
        if lost or cause.startswith(("BUSY", "MISCONF")):
            return Outage(f"cannot reach Redis at {self.address}: {cause}")
        return ServiceError(f"Redis at {self.address} answered: {cause}")


def connect(address: Address, grace_seconds: float = 0.0) -> Connection:
    """A connection that has answered once, or a ServiceError within seconds."""
    probe = Connection(address, reply_seconds=CONNECT_SECONDS)

    def read_version() -> str:
        with probe.commands() as client:
            return str(client.info("server")["redis_version"])

    try:
        version = through_outage(read_version, grace_seconds)
    finally:
        probe.close()
    if int(version.split(".")[0]) < _OLDEST_REDIS:
        raise ServiceError(f"Redis at {address} is {version}; {_OLDEST_REDIS} or later is needed")
    return Connection(address)


@cache
def _lua(name: str) -> str:
    return files(__package__).joinpath("lua", f"{name}.lua").read_text(encoding="utf-8")
