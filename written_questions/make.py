"""Writes one of this folder's files. README.md has the commands.

python written_questions/make.py NAME SOURCE
"""

import html
import json
import random
import sys
from pathlib import Path

from spanreader import storage
from spanreader.commands.write_questions import sources_of_documents, sources_of_examples
from spanreader.preprocessing.examples import read_examples
from spanreader.preprocessing.files import read_text
from spanreader.preprocessing.split import split_validation
from spanreader.training.questions.writing import Recipe, Source, write_questions

PASSAGES_OF_A_FILE = {"validation": 320, "squad": 400, "wikipedia": 2000, "manuals": 2100}
QUESTIONS_PER_PASSAGE = {"validation": 1, "squad": 1, "wikipedia": 4, "manuals": 4}
LONGEST = 500  # The teacher's time grows with a passage's characters.
MANUALS = {
    "Python": "python3.11/html",
    "PostgreSQL": "postgresql-doc-15/html",
    "Django": "python-django-doc/html",
}
PASSAGES_OF_A_MANUAL = 1500
TITLED = 0.6  # This share of Wikipedia's passages stands below its article's title.

_SQUAD = {"source": "SQuAD 1.1 train (Rajpurkar et al. 2016)", "licence": "CC BY-SA 4.0"}
CREDITS = {
    "validation": _SQUAD,
    "squad": _SQUAD,
    "wikipedia": {"source": "English Wikipedia; each row names its article", "licence": "CC BY-SA"},
    "manuals": {
        "source": "The manuals of Python 3.11, PostgreSQL 15 and Django 3.2",
        "licence": "PSF-2.0, PostgreSQL and BSD-3-Clause",
    },
}


def sources_of(kind: str, path: Path) -> list[Source]:
    chance = random.Random(0)
    if kind in ("squad", "validation"):
        training, validation, _ = split_validation(read_examples(path), str(path))
        return sources_of_examples(training if kind == "squad" else validation)
    sources = []
    if kind == "wikipedia":
        for article in map(json.loads, read_text(path).strip().split("\n")):
            for passage in map(html.unescape, article["passages"]):
                heading = f"{article['title']}\n\n" if chance.random() < TITLED else ""
                sources.append(Source(article["title"], heading + passage, len(heading)))
        return sources
    for manual, folder in MANUALS.items():
        # A page of licences quotes other people's texts.
        files = sorted(x for x in (path / folder).rglob("*.html") if x.stem != "license")
        found: list[Source] = []
        for file in chance.sample(files, len(files)):
            if len(found) < PASSAGES_OF_A_MANUAL and file.stat().st_size < 200_000:
                prose = [x for x in sources_of_documents(file) if _is_mostly_words(x)]
                found += [x._replace(title=f"{manual}: {x.title}") for x in prose[:40]]
        sources += found
    return sources


def _is_mostly_words(source: Source) -> bool:
    words = source.passage[source.body_start :].split()
    return len(words) >= 12 and sum(word.islower() for word in words) > len(words) / 2


def make(name: str, path: Path) -> None:
    kind, _, part = name.partition("-")
    sources = sources_of(kind, path)
    if kind != "validation":
        sources = [x for x in sources if len(x.passage) - x.body_start <= LONGEST]
    random.Random(0).shuffle(sources)
    size = PASSAGES_OF_A_FILE[kind]
    sources = sources[size * (int(part or 1) - 1) :][:size]
    sources.sort(key=lambda source: source.title)  # The file then compresses better.
    output = Path(__file__).with_name(f"{name}.jsonl.xz")
    recipe = Recipe(questions_per_passage=QUESTIONS_PER_PASSAGE[kind])
    write_questions(sources, output, recipe, storage.cache_folder(), CREDITS[kind])


if __name__ == "__main__":
    make(sys.argv[1], Path(sys.argv[2]))
