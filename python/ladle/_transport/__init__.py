"""Connections to a service, shared memory, and the life of the process."""
