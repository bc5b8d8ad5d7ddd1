"""The bodies of requests and replies, from which the OpenAPI description is made."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from spanreader.documents.folder import File
from spanreader.documents.passages import Passage
from spanreader.documents.search.ranking import DocumentAnswer

MOST_ANSWERS = 50
MOST_PAIRS = 256

Text = Annotated[str, Field(min_length=1)]  # a constraint also refuses half a surrogate pair
TopK = Annotated[int, Field(ge=1, le=MOST_ANSWERS)]
Probability = Annotated[float, Field(ge=0, le=1)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")  # so that a misspelt option is never passed over


class Pair(Request):
    question: Text
    context: Text


class Parameters(Request):
    top_k: TopK = 1
    min_confidence: Probability | None = None
    handle_impossible_answer: bool = Field(default=False, description="Allow an empty answer.")


class OnePair(Request):
    inputs: Pair
    parameters: Parameters | None = None


class ManyPairs(Request):
    inputs: list[Pair] = Field(max_length=MOST_PAIRS)
    parameters: Parameters | None = None


class Question(Request):
    question: Text
    top_k: TopK = 1
    min_confidence: Probability | None = None


class Span(BaseModel):
    """`context[start:end] == answer`, counted in Unicode code points."""

    answer: str
    score: float
    start: int
    end: int
    confidence: float | None = None


class Found(BaseModel):
    answers: list[DocumentAnswer]
    nearest: list[Passage] = Field(description="Given only when there is no answer.")


class Attention(BaseModel):
    question_words: list[str]
    offsets: list[tuple[int, int]] = Field(description="Of the passage's words.")
    weights: list[list[float]] = Field(description="One row for each word of the question.")


class Reading(BaseModel):
    reader: str
    answers: list[Span]
    attention: Attention


class Contents(BaseModel):
    folder: str
    files: list[File]


class Health(BaseModel):
    readers: list[str]
    documents: bool
    usual_confidence: float | None = Field(description="Null if the reader has no confidence.")


class Failure(BaseModel):
    error: str
