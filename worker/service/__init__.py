"""The cluster: run state in Redis, Celery workers that act on it, and the metrics exporter."""
