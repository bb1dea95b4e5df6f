"""Toolchains, building a commit in a cell, and the cache of builds."""
