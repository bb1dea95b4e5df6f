"""Toolchains, local and container runtimes, builds and the reading of binaries."""
