"""Scores a reader or a predictions file. The same as `spanreader evaluate`; see `--help`."""

import sys

from spanreader.__main__ import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
