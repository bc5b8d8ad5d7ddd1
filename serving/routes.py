"""Each route calls the library, and lays out what it returns."""

from collections.abc import Mapping
from pathlib import Path

from fastapi import FastAPI, HTTPException
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from spanreader import __version__
from spanreader.documents.collection import Collection
from spanreader.documents.search.ranking import USUAL_CONFIDENCE, usual_confidence
from spanreader.inference.reader import Reader
from spanreader.inference.search import Answer
from spanreader.serving import layouts
from spanreader.serving.guards import guard
from spanreader.serving.layouts import Parameters, Span

PAGE = Path(__file__).parent / "page"
_POLICY = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}
_CANDIDATES = 5


def create_app(
    readers: Mapping[str, Reader], documents: Collection | None, hosts: list[str] | None = None
) -> FastAPI:
    """The first reader answers. The others are only for `/explain`."""
    reader = next(iter(readers.values()))
    app = FastAPI(
        title="spanreader",
        version=__version__,
        docs_url=None,  # FastAPI's two viewers load scripts from elsewhere
        redoc_url=None,
        responses={"4XX": {"model": layouts.Failure}},
    )
    guard(app, hosts)
    app.mount("/page", StaticFiles(directory=PAGE))

    def collection() -> Collection:
        if documents is None:
            raise HTTPException(404, "The server has no documents. Start it with --documents.")
        return documents

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html", headers=_POLICY)

    @app.post("/")
    def answer(body: layouts.OnePair) -> Span | list[Span]:
        """Hugging Face's question-answering layout: one answer, or a list if `top_k` is above 1."""
        pair, given = body.inputs, body.parameters or Parameters()
        found = reader.answers(
            pair.question, pair.context, given.top_k, distinct=True, min_confidence=_least(given)
        )
        spans = _spans(found) or [Span(answer="", score=0, start=0, end=0)]
        return spans[0] if given.top_k == 1 else spans

    @app.post("/batch")
    def batch(body: layouts.ManyPairs) -> list[list[Span]]:
        """A list of answers for each pair, which is empty if there is no answer."""
        pairs = [(pair.question, pair.context) for pair in body.inputs]
        given = body.parameters or Parameters()
        found = reader.answer_batch(pairs, given.top_k, distinct=True, min_confidence=_least(given))
        return [_spans(answers) for answers in found]

    @app.post("/explain")
    def explain(pair: layouts.Pair) -> list[layouts.Reading]:
        """Every reader's best answers, and its attention."""
        return [_reading(name, each, pair) for name, each in readers.items()]

    @app.post("/ask")
    def ask(body: layouts.Question) -> layouts.Found:
        """The best answers in the documents."""
        answers = collection().ask(body.question, body.top_k, min_confidence=body.min_confidence)
        nearest = [] if answers else [hit.passage for hit in collection().hits(body.question)]
        return layouts.Found(answers=answers, nearest=nearest)

    @app.get("/documents")
    def contents() -> layouts.Contents:
        """What is indexed, and what was left out."""
        return layouts.Contents(folder=collection().folder.name, files=collection().files)

    @app.get("/health")
    async def health() -> layouts.Health:
        return layouts.Health(
            readers=list(readers),
            documents=documents is not None,
            usual_confidence=usual_confidence(reader),
        )

    return app


def _least(given: Parameters) -> float | None:
    if given.min_confidence is None and given.handle_impossible_answer:
        return USUAL_CONFIDENCE
    return given.min_confidence


def _spans(answers: list[Answer]) -> list[Span]:
    return [
        Span(answer=x.text, score=x.score, start=x.start, end=x.end, confidence=x.confidence)
        for x in answers
    ]


def _reading(name: str, reader: Reader, pair: layouts.Pair) -> layouts.Reading:
    answers = reader.answers(pair.question, pair.context, _CANDIDATES, distinct=True)
    found = reader.attention(pair.question, pair.context)
    attention = layouts.Attention(
        question_words=found.question_words,
        offsets=found.offsets.tolist(),
        weights=found.weights.T.astype(float).round(3).tolist(),
    )
    return layouts.Reading(reader=name, answers=_spans(answers), attention=attention)
