"""Where a process runs, on this machine or in a container, and the GPUs that it may use."""
