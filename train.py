"""Trains a reader. The same as `spanreader train`; see `--help`."""

import sys

from spanreader.commands.train import main

if __name__ == "__main__":
    sys.exit(main())
