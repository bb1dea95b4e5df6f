"""The CPU stand-in for a GPU: headers, runtime and compiler driver."""
