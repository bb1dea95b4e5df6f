"""`python -m warpwatch`"""

from warpwatch.cli.main import main

main()
