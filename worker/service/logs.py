"""Logging for the worker and the exporter: one line an event, and never the password."""

import logging

from worker.service.address import Address


class _Formatter(logging.Formatter):
    def __init__(self, address: Address) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._address = address

    def format(self, record: logging.LogRecord) -> str:
        if record.levelno < logging.ERROR:  # Celery adds a traceback to every lost connection
            record.exc_info = None
        return self._address.redact(super().format(record)).strip()


def log_to_stderr(address: Address) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(address))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("worker").setLevel(logging.INFO)
    logging.captureWarnings(True)
