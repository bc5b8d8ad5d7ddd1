"""Scores a reader or a predictions file. The same as `spanreader evaluate`; see `--help`."""

import sys

from spanreader.commands.evaluate import main

if __name__ == "__main__":
    sys.exit(main())
