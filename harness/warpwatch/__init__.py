"""Warpwatch."""
