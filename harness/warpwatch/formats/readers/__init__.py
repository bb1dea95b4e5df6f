"""One module for each format that `warpwatch import` reads."""
