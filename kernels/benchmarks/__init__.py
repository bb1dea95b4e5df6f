"""The kernel library's benchmarks."""
