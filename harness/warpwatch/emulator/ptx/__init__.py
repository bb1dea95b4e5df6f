"""Runs the PTX that nvcc makes: a stand-in for the CUDA runtime, and a translator from PTX to C++."""
