"""A worker that is started afresh, and not forked."""

import sys
from pathlib import Path

from warpwatch.worker.service import work

if __name__ == "__main__":
    work(Path(sys.argv[1]))
