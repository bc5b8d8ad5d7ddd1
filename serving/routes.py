"""The routes. Each calls the library and returns its result as JSON."""

from collections.abc import Mapping
from pathlib import Path

from fastapi import FastAPI, HTTPException
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from spanreader import __version__
from spanreader.documents.collection import Collection
from spanreader.errors import UserError
from spanreader.inference.reader import Reader
from spanreader.inference.search import Answer
from spanreader.serving import schemas
from spanreader.serving.guards import add_guards
from spanreader.serving.schemas import Parameters, Span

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
        docs_url=None,  # FastAPI's two viewers load scripts from other sites.
        redoc_url=None,
        responses={"4XX": {"model": schemas.Failure}},
    )
    add_guards(app, hosts)
    app.mount("/page", StaticFiles(directory=PAGE))

    def collection() -> Collection:
        if documents is None:
            raise HTTPException(404, "The server has no documents. Start it with --documents.")
        return documents

    def index_status() -> schemas.IndexStatus:
        return schemas.IndexStatus.model_validate(collection().status)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html", headers=_POLICY)

    @app.post("/")
    def answer(body: schemas.OnePair) -> Span | list[Span]:
        """Hugging Face's question-answering layout: one answer, or a list if `top_k` is above 1."""
        pair, given = body.inputs, body.parameters or Parameters()
        found = reader.answers(
            pair.question,
            pair.context,
            given.top_k,
            distinct=True,
            min_confidence=_min_confidence(reader, given),
        )
        spans = _spans(found) or [Span(answer="", score=0, start=0, end=0)]
        return spans[0] if given.top_k == 1 else spans

    @app.post("/batch")
    def batch(body: schemas.ManyPairs) -> list[list[Span]]:
        """A list of answers for each pair, which is empty if there is no answer."""
        pairs = [(pair.question, pair.context) for pair in body.inputs]
        given = body.parameters or Parameters()
        found = reader.answer_batch(
            pairs, given.top_k, distinct=True, min_confidence=_min_confidence(reader, given)
        )
        return [_spans(answers) for answers in found]

    @app.post("/explain")
    def explain(pair: schemas.Pair) -> list[schemas.Reading]:
        """Every reader's best answers, and its attention."""
        return [_reading(name, each, pair) for name, each in readers.items()]

    @app.post("/ask")
    def ask(body: schemas.Question) -> schemas.DocumentAnswers:
        """The best answers in the documents."""
        answers, nearest = collection().look_up(
            body.question, body.top_k, min_confidence=body.min_confidence, subfolder=body.subfolder
        )
        notices = index_status().notices
        return schemas.DocumentAnswers(answers=answers, nearest=nearest, notices=notices)

    @app.get("/documents")
    def indexed_files() -> schemas.IndexedFiles:
        """What is indexed, and what was left out."""
        return schemas.IndexedFiles(
            folder=collection().folder.name,
            files=collection().files,
            subfolders=collection().subfolders,
            index=index_status(),
        )

    @app.get("/health")
    async def health() -> schemas.Health:
        return schemas.Health(
            readers=list(readers),
            documents=documents is not None,
            index=None if documents is None else index_status(),
            files_version=None if documents is None else f"{hash(tuple(documents.files)):x}",
        )

    return app


def _min_confidence(reader: Reader, given: Parameters) -> float | None:
    if given.min_confidence is not None or not given.handle_impossible_answer:
        return given.min_confidence
    if reader.threshold is None:
        raise UserError("This reader gives no confidence. Leave handle_impossible_answer out.")
    return reader.threshold


def _spans(answers: list[Answer]) -> list[Span]:
    return [
        Span(answer=x.text, score=x.score, start=x.start, end=x.end, confidence=x.confidence)
        for x in answers
    ]


def _reading(name: str, reader: Reader, pair: schemas.Pair) -> schemas.Reading:
    answers = reader.answers(pair.question, pair.context, _CANDIDATES, distinct=True)
    attention = _attention(reader, pair) if reader.has_attention else None
    return schemas.Reading(reader=name, answers=_spans(answers), attention=attention)


def _attention(reader: Reader, pair: schemas.Pair) -> schemas.Attention:
    found = reader.attention(pair.question, pair.context)
    return schemas.Attention(
        question_words=found.question_words,
        offsets=found.offsets.tolist(),
        weights=found.weights.T.astype(float).round(3).tolist(),
    )
