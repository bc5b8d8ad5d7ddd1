"""Answers one question, or a file of them. The same as `spanreader predict`; see `--help`."""

import sys

from spanreader.commands.predict import main

if __name__ == "__main__":
    sys.exit(main())
