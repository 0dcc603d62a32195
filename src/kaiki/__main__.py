"""`python -m kaiki`."""

import sys

from kaiki.cli import main

if __name__ == "__main__":
    sys.exit(main())
