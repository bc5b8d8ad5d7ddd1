"""A reader whose answers a test dictates, and small SQuAD files to ask it about."""

import json

from spanreader import Config


class ScriptedReader:
    name, config, max_answer_tokens, _files = "scripted", Config(), 15, ()
    threshold = None

    def __init__(self, answer, has_confidence=False):
        self.answer, self.has_confidence, self.asked = answer, has_confidence, []

    def answer_batch(self, pairs, min_confidence=None, separate_argmax=False):
        self.asked += pairs
        answers = [self.answer(*pair) for pair in pairs]
        return [
            [x] if not min_confidence or x.confidence >= min_confidence else [] for x in answers
        ]


def write_squad(path, articles):
    """From {title: {passage: [(question, answer or None)]}}. A question is its own id."""

    def entry(passage, question, answer):
        answers = [{"text": answer, "answer_start": passage.find(answer)}] if answer else []
        return {
            "id": question,
            "question": question,
            "answers": answers,
            "is_impossible": not answer,
        }

    data = [
        {
            "title": title,
            "paragraphs": [
                {"context": passage, "qas": [entry(passage, *each) for each in questions]}
                for passage, questions in paragraphs.items()
            ],
        }
        for title, paragraphs in articles.items()
    ]
    path.write_text(json.dumps({"data": data}))
    return path
