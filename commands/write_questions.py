"""Has one model write questions about your documents and another label them, to train on.

  spanreader write-questions --documents=manuals --output=questions.jsonl.xz
  python train.py --init_from=shipped --train_file=questions.jsonl.xz --run_dir=runs/manuals

The questions are model-written and model-labelled. The same command again resumes.
"""

from collections.abc import Iterable
from pathlib import Path

from spanreader import storage
from spanreader.commands.shared.command import Command
from spanreader.errors import UserError
from spanreader.models.settings import settings_of
from spanreader.preprocessing.examples import Example, read_examples
from spanreader.training.questions.writing import Recipe, Source, write_questions


def define_flags() -> Command:
    command = Command(__doc__)
    command.flag("Files", "documents", str, "A folder of documents, or one document.")
    command.flag(
        "Files", "data_file", str, "Instead, a file of questions. They get soft labels too."
    )
    command.flag("Files", "output", str, "The file to write. It may end in .gz or .xz.")
    command.flag("Files", "cache_dir", str, "Keeps finished work. Unset: the user's cache.")
    command.setting_flags(settings_of(Recipe))
    return command


def sources_of_documents(folder: Path) -> list[Source]:
    """Each passage as `ask` gives it to a reader, under its file's name and its heading."""
    from spanreader.documents.formats.reading import read_folder
    from spanreader.documents.search.hits import titled_text

    texts = ((passage, titled_text(passage)) for passage in read_folder(folder))
    return [Source(x.source or "", text, len(text) - len(x.text)) for x, text in texts]


def sources_of_examples(examples: Iterable[Example]) -> list[Source]:
    questions: dict[tuple[str, str], list[str]] = {}
    for example in examples:
        if not example.is_blank:
            questions.setdefault((example.title, example.passage), []).append(example.question)
    return [Source(title, passage, 0, asked) for (title, passage), asked in questions.items()]


def run(command: Command) -> None:
    flags = command.flags
    if (flags.documents is None) == (flags.data_file is None) or flags.output is None:
        raise UserError("Give --output, and one of --documents and --data_file.")
    command.check_outputs(["output"], ["documents", "data_file"])
    recipe = Recipe(**command.given(settings_of(Recipe)))
    output = Path(flags.output).expanduser()
    if flags.documents is None:
        sources = sources_of_examples(read_examples(flags.data_file))
    else:
        folder = Path(flags.documents).expanduser()
        if output.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"{output} would become one of the documents. Put it elsewhere.")
        sources = sources_of_documents(folder)
    write_questions(sources, output, recipe, storage.cache_folder(flags.cache_dir))
