"""Parses what many formats are made of: text, tables, JSON documents, numbers, dates and units."""
