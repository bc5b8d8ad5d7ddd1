"""Answers one question, or a file of them. The same as `spanreader predict`; see `--help`."""

import sys

from spanreader.__main__ import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
