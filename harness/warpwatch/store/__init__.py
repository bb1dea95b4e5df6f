"""Parquet tables, and the ways into and out of them."""
