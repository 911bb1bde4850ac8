"""Celery, set up so that a message only wakes a worker: it says that the pool may have work.

Which shard runs next is decided by lua/claim.lua, so a message may be lost, late or repeated.
"""

import os
from typing import Any, Final

from celery import Celery
from kombu.exceptions import KombuError
from redis import RedisError

from worker.service.store.address import Address
from worker.service.store.connection import CONNECT_SECONDS, REPLY_SECONDS

TASK: Final = "gcnsched.work"

_SETTINGS: Final = {
    "task_serializer": "msgpack",
    "result_serializer": "msgpack",
    "accept_content": ["msgpack"],
    "task_ignore_result": True,
    "task_publish_retry": False,
    "worker_prefetch_multiplier": 1,
    "worker_enable_prefetch_count_reduction": False,
    "worker_enable_remote_control": False,
    "worker_hijack_root_logger": False,
    "worker_redirect_stdouts": False,
    "worker_cancel_long_running_tasks_on_connection_loss": True,  # none is acknowledged late
    "worker_lost_wait": 1,
    "worker_proc_alive_timeout": 60,  # a loaded machine starts a slot slowly
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
    "broker_channel_error_retry": True,  # or maxmemory ends the worker
}
_TRANSPORT: Final = {
    "global_keyprefix": "gcnsched:",
    "ack_emulation": False,  # with it, a restart of Redis often ends or stalls the worker
    "socket_timeout": REPLY_SECONDS,
    "socket_connect_timeout": CONNECT_SECONDS,
    "socket_keepalive": True,
    "health_check_interval": 5,
}


def make_app(address: Address) -> Any:
    # Celery lets these override its arguments, and another project's may be lying around.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("gcnsched", broker=address.broker_url(), set_as_current=False, fixups=[])
    app.conf.update(
        _SETTINGS, broker_transport_options=_TRANSPORT, broker_use_ssl=address.tls_options()
    )
    return app


class WakeupPublisher:
    """Wakes workers. A failure is no loss: each worker also wakes others for waiting shards."""

    def __init__(self, address: Address) -> None:
        self._app = make_app(address)
        self._producer: Any = None

    def wake(self, pool: str, times: int) -> None:
        try:
            for _ in range(times):
                self._send(pool)
        except (KombuError, RedisError, OSError):
            self.close()

    def close(self) -> None:
        if self._producer is not None:
            self._producer.connection.collect()
            self._producer = None

    def _send(self, pool: str) -> None:
        if self._producer is None:
            connection = self._app.connection_for_write(transport_options={"max_retries": 0})
            self._producer = self._app.amqp.Producer(connection, auto_declare=False)
        self._app.send_task(TASK, queue=pool, producer=self._producer, ignore_result=True)
