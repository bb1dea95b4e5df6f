"""What the worker knows of PyTorch, CuPy, NumPy and Triton. It imports none that the suite has not."""
