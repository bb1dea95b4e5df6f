"""Checks of a launch besides the comparison of its output with the reference."""
