"""The client's side of runs on Celery workers."""
