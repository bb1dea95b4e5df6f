"""The store's results in other formats, one file for each."""
