"""Timers, and one module for each hazard of timing on a GPU."""
