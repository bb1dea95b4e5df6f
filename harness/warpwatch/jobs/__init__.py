"""Run, compare, bisect and nightly, on this machine or on a fleet."""
