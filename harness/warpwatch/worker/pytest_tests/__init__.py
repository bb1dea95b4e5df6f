"""A project's own pytest tests, inside a worker. Only a project that has `tests` needs pytest."""
