"""The CPU stand-in for a GPU. `python -m warpwatch.emulator --arch=ARCH ...` is its compiler driver."""
