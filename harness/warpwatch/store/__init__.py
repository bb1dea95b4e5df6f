"""Parquet tables, importers and exporters."""
