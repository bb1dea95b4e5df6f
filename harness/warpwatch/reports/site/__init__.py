"""The asv site: asv's own graphs, with our regressions page, links to the report, and the libraries that it loads."""
