"""What a person should know about a collection before trusting its answers."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Status:
    folder_missing: bool
    behind: str | None  # why the last update failed, or was left to another process
    files_waiting: int  # new, changed or removed files that the index has yet to follow
    passages: int
    vectors_waiting: int  # passages that are found only by their words, for now
    words_only: str | None  # why nothing is searched by meaning
    notices: tuple[str, ...] = field(init=False)  # all of that in sentences; empty if all is well

    def __post_init__(self) -> None:
        files = f"{self.files_waiting:,} file{'s' * (self.files_waiting != 1)}"
        notices = [
            self.folder_missing and "The folder of documents has been moved or deleted.",
            self.files_waiting and f"The index is behind the folder by {files}.",
            self.behind,
            self.vectors_notice,
            self.words_only,
        ]
        object.__setattr__(self, "notices", tuple(x for x in notices if isinstance(x, str)))

    @property
    def vectors_notice(self) -> str | None:
        if not self.vectors_waiting:
            return None
        return (
            f"Search by meaning is being prepared: {self.vectors_waiting:,} of {self.passages:,} "
            "passages are still found only by their words."
        )
