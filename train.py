"""Trains a reader. The same as `spanreader train`; see `--help`."""

import sys

from spanreader.__main__ import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
