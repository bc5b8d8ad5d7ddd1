"""Builds cased 300d word vectors from GloVe 100d and the input table of a public model.

  spanreader vectors --output=built.300d.txt
  python train.py --model=dcn --glove=built.300d.txt

They stand in for GloVe 840B, and cover GloVe's words and every spelling of the training file.
"""

from pathlib import Path

from spanreader.commands.shared.command import Command
from spanreader.errors import UserError
from spanreader.preprocessing.downloads import given_or_official
from spanreader.preprocessing.vectors.building import MODEL, SIZE, write_vectors


def define_flags() -> Command:
    command = Command(__doc__)
    command.flag("Vectors", "output", str, "The file to write, in GloVe's text layout.")
    command.flag("Vectors", "glove", str, "Lower-case vectors. Unset: GloVe 6B 100d, downloaded.")
    command.flag("Vectors", "train_file", str, "Unset: SQuAD 1.1 train, downloaded.")
    command.flag("Vectors", "data_file", list, "Further data files, whose words are added.")
    command.flag("Vectors", "hub_model", str, "A Hugging Face model's name or folder.", MODEL)
    command.flag("Vectors", "size", int, "Dimensions in all, with GloVe's.", SIZE)
    command.flag("Vectors", "cache_dir", str, "For downloads. Unset: the user's cache.")
    return command


def run(command: Command) -> None:
    flags = command.flags
    if flags.output is None:
        raise UserError("Give --output, such as built.300d.txt.")
    command.check_outputs(["output"], ["glove", "train_file", "data_file"])
    write_vectors(
        Path(flags.output).expanduser(),
        given_or_official(flags.glove, "glove", flags.cache_dir),
        given_or_official(flags.train_file, "train", flags.cache_dir),
        [given_or_official(file, "dev", flags.cache_dir) for file in flags.data_file or []],
        flags.hub_model,
        flags.size,
    )
