"""Runs the real nvcc so that it makes PTX alone, and links the stand-in in place of the CUDA runtime."""
