"""`spanreader COMMAND`, which imports only that command's script."""

import importlib
import sys

from spanreader import __version__
from spanreader.errors import UserError
from spanreader.extras import needing

COMMANDS = {
    "train": ("train", "train a reader, or resume its run"),
    "evaluate": ("evaluate", "score a reader or a predictions file"),
    "compare": ("experiments.compare", "test whether two systems differ"),
    "predict": ("predict", "answer one question, or a file of them"),
    "ask": ("ask_command", "answer questions from a folder of documents"),
    "serve": ("serving.command", "answer over HTTP, with a web page"),
    "export": ("inference.export", "write a run's reader as one slim file"),
    "vectors": ("vectors_command", "build cased 300d word vectors"),
    "reproduce": ("experiments.reproduce", "train and record a study: yours, or the project's"),
    "results": ("experiments.results_command", "tables and figures of a study, or of run folders"),
    "notebook": ("experiments.notebook_command", "write the notebook that walks through a study"),
    "robustness": ("experiments.benchmark.robustness", "test a reader on harder input"),
    "benchmark": ("experiments.benchmark.command", "measure speed and memory"),
}


def main() -> int:
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("-h", "--help"):
        print("Usage: spanreader COMMAND [--help] [flags]\n")
        print("\n".join(f"  {command:<11}{help}" for command, (_, help) in COMMANDS.items()))
        return 0
    if name == "--version":
        print("spanreader", __version__)
        return 0
    if name not in COMMANDS:
        print(f"Error: {name!r} is not a command. Use {', '.join(COMMANDS)}.", file=sys.stderr)
        return 1
    try:
        with needing("training", "This command"):
            script = importlib.import_module(f"spanreader.{COMMANDS[name][0]}")
    except UserError as error:
        print("Error:", error, file=sys.stderr)
        return 1
    return int(script.main(arguments))


if __name__ == "__main__":
    sys.exit(main())
