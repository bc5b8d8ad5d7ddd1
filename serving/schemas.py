"""The bodies of requests and replies, from which the OpenAPI description is made."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from spanreader.documents.folder import File
from spanreader.documents.passages import Passage
from spanreader.documents.search.ranking import DocumentAnswer

MAX_ANSWERS = 50
MAX_PAIRS = 256

Text = Annotated[str, Field(min_length=1)]  # Any constraint also refuses a lone surrogate.
TopK = Annotated[int, Field(ge=1, le=MAX_ANSWERS)]
Probability = Annotated[float, Field(ge=0, le=1)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt option must not be ignored.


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
    inputs: list[Pair] = Field(max_length=MAX_PAIRS)
    parameters: Parameters | None = None


class Question(Request):
    question: Text
    top_k: TopK = 1
    min_confidence: Probability | None = Field(default=None, description="0 always guesses.")
    subfolder: Text | None = Field(default=None, description="Search only below this path.")


class Span(BaseModel):
    """`context[start:end] == answer`, counted in Unicode code points."""

    answer: str
    score: float
    start: int
    end: int
    confidence: float | None = None


class DocumentAnswers(BaseModel):
    answers: list[DocumentAnswer]
    nearest: list[Passage] = Field(description="Given only when there is no answer.")
    notices: list[str] = Field(description="Why the answers may be incomplete or out of date.")


class Attention(BaseModel):
    question_words: list[str]
    offsets: list[tuple[int, int]] = Field(description="Of the passage's words.")
    weights: list[list[float]] = Field(description="One row for each word of the question.")


class Reading(BaseModel):
    reader: str
    answers: list[Span]
    attention: Attention | None = Field(description="Null for a transformer.")


class IndexStatus(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    folder_missing: bool
    files_waiting: int = Field(description="Changed files that the index has yet to follow.")
    vectors_waiting: int = Field(description="Passages that are not yet searched by meaning.")
    notices: list[str] = Field(description="In sentences, with any failure. Empty if all is well.")


class IndexedFiles(BaseModel):
    folder: str
    files: list[File]
    subfolders: list[str]
    index: IndexStatus


class Health(BaseModel):
    readers: list[str]
    documents: bool
    index: IndexStatus | None
    files_version: str | None = Field(description="Changes whenever the list of files does.")


class Failure(BaseModel):
    error: str
