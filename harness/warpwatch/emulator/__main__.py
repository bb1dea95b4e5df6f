import sys

from warpwatch.emulator.driver import main

sys.exit(main(sys.argv[1:]))
