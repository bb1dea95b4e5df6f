import sys

if "--ptx" in sys.argv[1:]:
    from warpwatch.emulator.ptx.nvcc.wrapper import main
else:
    from warpwatch.emulator.driver import main

sys.exit(main(sys.argv[1:]))
