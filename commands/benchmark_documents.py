"""The part of `spanreader benchmark` that measures `ask`: on SQuAD, or on a folder of your own."""

import random
from pathlib import Path
from typing import Any

from spanreader import hub, runtime, storage
from spanreader.commands.shared.command import Command
from spanreader.errors import UserError
from spanreader.experiments.benchmark.server import server_rows
from spanreader.experiments.machine import describe_machine
from spanreader.experiments.study.table_formats import markdown
from spanreader.extras import requiring_extra
from spanreader.inference.locating import is_transformer
from spanreader.inference.reader import Reader
from spanreader.preprocessing.downloads import given_or_official
from spanreader.preprocessing.examples import read_examples


def add_documents_flags(command: Command) -> None:
    flags = {
        "documents": (str, "Instead, ask --data_file of this folder. Bare: of SQuAD's articles."),
        "fit": (str, "First fit the confidence to the questions, and write it to this JSON file."),
        "skip_timing": (bool, "On SQuAD's articles, measure F1 alone."),
    }
    for name, (kind, help) in flags.items():
        command.flag("Documents", name, kind, help)
    command.may_be_bare = "--documents"


def documents_report(command: Command) -> str:
    flags = command.flags
    if flags.fit and not flags.documents:
        raise UserError("--fit needs a folder in --documents, and its questions in --data_file.")
    command.check_outputs(["fit"], ["data_file"])
    runtime.as_script(1)
    with requiring_extra("documents", "Asking documents"):
        return _on_folder(flags) if flags.documents else _on_squad(flags)


def _on_folder(flags: Any) -> str:
    from spanreader.documents.collection import Collection, existing
    from spanreader.documents.search.confidence import fitted_weights
    from spanreader.experiments.benchmark import folder_questions

    existing(flags.documents)
    if not flags.data_file:
        raise UserError("Name the file of questions about that folder with --data_file.")
    questions = folder_questions.read_questions(Path(flags.data_file).expanduser())
    reader = Reader.load(flags.run_dir or "shipped")
    documents = Collection(flags.documents, reader=reader)
    status = documents.status
    if not status.passages:
        raise UserError(f"{flags.documents} holds no document that can be read. Check the path.")
    if flags.fit and (status.words_only or not reader.has_confidence):
        raise UserError("--fit needs search by meaning, and a reader that has a confidence.")
    asked, weights = folder_questions.ask_each(documents, questions), fitted_weights()
    if flags.fit:
        by_words = Collection(flags.documents, reader=reader, meaning=False)
        both = [*asked, *folder_questions.ask_each(by_words, questions)]
        storage.write_json(flags.fit, weights := folder_questions.fit_confidence(both))
    summary = f"{len(questions):,} questions on {status.passages:,} passages."
    fitted = ["The confidence was fitted to these same questions."] if flags.fit else []
    tables = map(markdown, folder_questions.score_tables(asked, weights))
    return "\n".join([" ".join([summary, *status.notices, *fitted]) + "\n", *tables])


def _on_squad(flags: Any) -> str:
    from spanreader.experiments.benchmark.documents import accuracy_rows, open_articles, speed_rows

    train = read_examples(given_or_official(flags.train_file, "train", flags.cache_dir))
    dev = read_examples(given_or_official(flags.data_file, "dev", flags.cache_dir))
    if not (pool := [x for x in dev if x.answers and not x.is_blank]):
        raise UserError("No question has an answer to score. Name another --data_file.")
    questions = random.Random(0).sample(pool, min(flags.questions, len(pool)))
    reader = Reader.load(name := flags.run_dir or "shipped", threads=1)
    documents = open_articles(reader, train + dev, storage.cache_folder(flags.cache_dir))
    table = [["Figure", "Measured"], *accuracy_rows(documents, questions)]
    if not flags.skip_timing:
        peer = flags.peer and (
            flags.peer if is_transformer(flags.peer) else hub.PREFIX + flags.peer
        )
        table = [*table, *speed_rows(documents, train + dev, questions, peer)]
        table = [*table, *server_rows(name, questions, flags.rounds)]
    summary = f"{describe_machine()}. {len(questions):,} of {len(pool):,} questions."
    return f"{' '.join([summary, *documents.status.notices])}\n\n{markdown(table)}"
