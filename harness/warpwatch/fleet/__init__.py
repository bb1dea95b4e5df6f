"""Builds and measures on many hosts through Dask. `executor` is the client's side, and `agent` is a host's."""
