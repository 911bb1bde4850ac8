"""`gcnsched worker`: a supervised Celery worker whose slots claim shards."""
