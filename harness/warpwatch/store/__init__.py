"""The Parquet tables."""
