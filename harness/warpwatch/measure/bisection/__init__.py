"""Runs the search of `analysis.bisection` on real commits."""
