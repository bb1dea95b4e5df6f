"""The Executor on many hosts, through Dask. `executor` is the client's side, and `agent` a host's."""
