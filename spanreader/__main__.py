"""`spanreader COMMAND`, which imports only that module, and calls its `define_flags` and `run`."""

import importlib
import sys

from spanreader import __version__
from spanreader.errors import UserError
from spanreader.extras import requiring_extra

COMMANDS = {
    "train": "train a reader, or resume its run",
    "evaluate": "score a reader or a predictions file",
    "compare": "test whether two systems differ",
    "predict": "answer one question, or a file of them",
    "ask": "answer questions from a folder of documents",
    "serve": "answer over HTTP, with a web page",
    "write-questions": "have models write and label questions about documents, to train on",
    "export": "write a run's reader as one slim file",
    "vectors": "build cased 300d word vectors",
    "reproduce": "train and record a study: yours, or the project's",
    "results": "tables and figures of a study, or of run folders",
    "notebook": "write the notebook that walks through a study",
    "robustness": "test a reader on harder input",
    "benchmark": "measure speed and memory",
}


def main(arguments: list[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print("Usage: spanreader COMMAND [--help] [flags]\n")
        print("\n".join(f"  {command:<17}{help}" for command, help in COMMANDS.items()))
        return 0
    if name == "--version":
        print("spanreader", __version__)
        return 0
    if name not in COMMANDS:
        print(f"Error: {name!r} is not a command. Use {', '.join(COMMANDS)}.", file=sys.stderr)
        return 1
    try:
        with requiring_extra("training", "This command"):
            script = importlib.import_module(f"spanreader.commands.{name.replace('-', '_')}")
    except UserError as error:
        print("Error:", error, file=sys.stderr)
        return 1
    return int(script.define_flags().run(script.run, arguments))


if __name__ == "__main__":
    sys.exit(main())
