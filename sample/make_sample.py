"""Writes this folder's data: `python sample/make_sample.py`.

The sentences are model-written templates, and the vectors are random. They show that training
runs, and say nothing about reading real text.
"""

import json
import random
import re
from pathlib import Path

FILLERS = {
    "thing": "bridge lighthouse library observatory mill theatre market tower museum canal",
    "town": "Bergen Porto Ghent Tartu Turku Graz Lyon Cork Split Basel Malmo Brno",
    "material": "granite brick oak iron sandstone concrete slate marble",
    "trade": "masons sailors weavers brewers miners printers farmers glassblowers",
    "trouble": "flood fire storm strike frost landslide",
    "season": "spring summer autumn winter",
    "year": " ".join(map(str, range(1850, 1950, 7))),
    "count": "twelve twenty thirty forty fifty sixty",
}
# A sentence, a question about it, and the answer.
FACTS = [
    ("The {thing} stands in {town}.", "Where does the {thing} stand?", "{town}"),
    ("It was finished in {year}.", "When was the {thing} finished?", "{year}"),
    ("Its walls are made of local {material}.", "What are the walls made of?", "local {material}"),
    ("The guild of {trade} paid for it.", "Who paid for the {thing}?", "guild of {trade}"),
    ("A {trouble} closed it for one {season}.", "What closed the {thing}?", "{trouble}"),
    ("Today {count} people work there.", "How many people work there?", "{count}"),
]
WIDTH = 16


def paragraph(name: str, chance: random.Random) -> dict[str, object]:
    words = {slot: chance.choice(choices.split()) for slot, choices in FILLERS.items()}
    context, questions = "", []
    for number, fact in enumerate([FACTS[0], *chance.sample(FACTS[1:], chance.randint(2, 4))]):
        sentence, question, answer = (text.format(**words) for text in fact)
        answers = [{"text": answer, "answer_start": len(context) + sentence.index(answer)}]
        questions.append({"id": f"{name}-{number}", "question": question, "answers": answers})
        context += sentence + " "
    return {"context": context.strip(), "qas": questions}


def write_data(path: Path, articles: int, chance: random.Random) -> None:
    data = [
        {
            "title": f"{path.stem}-{article}",
            "paragraphs": [paragraph(f"{path.stem}-{article}-{n}", chance) for n in range(3)],
        }
        for article in range(articles)
    ]
    lines = ",\n".join(map(json.dumps, data))
    path.write_text(f'{{"version": "1.1", "data": [\n{lines}\n]}}\n')


def write_vectors(path: Path, chance: random.Random) -> None:
    """Words that fill one slot lie close together."""
    templates = re.sub(r"{\w+}", "", " ".join(text for fact in FACTS for text in fact))
    groups = [choices.lower().split() for choices in FILLERS.values()]
    groups += [[word] for word in sorted(set(re.findall(r"\w+|\S", templates.lower())))]
    lines = []
    for group in groups:
        centre = [chance.gauss(0, 0.6) for _ in range(WIDTH)]
        for word in group:
            lines.append(" ".join([word, *(f"{chance.gauss(x, 0.2):.3f}" for x in centre)]))
    path.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    folder, chance = Path(__file__).parent, random.Random(0)
    write_data(folder / "train.json", 40, chance)
    write_data(folder / "dev.json", 6, chance)
    write_vectors(folder / "vectors.txt", chance)
