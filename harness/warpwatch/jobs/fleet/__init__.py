"""Jobs on many hosts, through Dask. `lab` is the client's side, and `agent` a host's."""
