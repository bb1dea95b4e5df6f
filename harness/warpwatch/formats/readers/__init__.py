"""Each module here reads one format for `warpwatch import`, and is found by the READER that it declares."""
