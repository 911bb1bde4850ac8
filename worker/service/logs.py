"""Logging for the worker and the exporter: one line an event, and never the password."""

import logging

from worker.service.store.address import Address


class _Formatter(logging.Formatter):
    def __init__(self, address: Address) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._address = address

    def format(self, record: logging.LogRecord) -> str:
        if record.name.startswith("celery.worker"):  # the message has the cause already
            record.exc_info = None
        return self._address.redact(super().format(record)).strip()


def log_to_stderr(address: Address) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(address))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("worker").setLevel(logging.INFO)
    # It warns of a lost connection up to five times a second; the supervisor does so once.
    logging.getLogger("celery.worker.consumer").setLevel(logging.ERROR)
    logging.captureWarnings(True)
