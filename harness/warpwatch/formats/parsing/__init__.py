"""What the readers share: a file's text, tables, JSON documents, numbers and units."""
