"""The Celery worker. Import it as `tcservice.workers`; under a second name Celery would make two apps."""
