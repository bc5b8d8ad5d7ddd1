"""Describes a dataclass field well enough to check it, and to make a flag of it."""

import dataclasses
import enum
import math
import typing
from dataclasses import dataclass
from typing import Any

from spanreader.errors import UserError, option


class Role(enum.Enum):
    NETWORK = "decides what the weights mean, and so never changes"
    TRAINING = "may change in fine-tuning"
    RESUMABLE = "may also change when a run resumes"


@dataclass(frozen=True)
class Setting:
    name: str
    kind: type
    optional: bool
    group: str
    help: str
    choices: tuple[str, ...] = ()
    least: float = 1
    below: float = math.inf
    role: Role = Role.NETWORK
    when: str = ""  # it has an effect only with such flags: "--a=x|y or --b or --noc"

    def applies_to(self, settings: Any) -> bool:
        def holds(flag: str) -> bool:
            name, _, values = flag.removeprefix("--").partition("=")
            if not hasattr(settings, name):
                return not getattr(settings, name.removeprefix("no"))
            value = getattr(settings, name)
            return value in values.split("|") if values else bool(value)

        return not self.when or any(map(holds, self.when.split(" or ")))

    def check(self, value: Any) -> None:
        if value is None and self.optional:
            return
        if self.choices:
            fits, wanted = value in self.choices, f"one of {', '.join(self.choices)}"
        elif self.kind in (int, float):
            fits = isinstance(value, self.kind | int) and not isinstance(value, bool)
            fits = fits and self.least <= value < self.below
            wanted = (
                f"{'an integer' if self.kind is int else 'a number'} of at least {self.least:g}"
            )
            wanted += f" and below {self.below:,}" if self.below < math.inf else ""
        else:
            fits, wanted = isinstance(value, self.kind), f"a {self.kind.__name__}"
        if not fits:
            raise UserError(f"{option(self.name)} must be {wanted}, not {value!r}.")


def setting(default: Any, group: str, help: str, **facts: Any) -> Any:
    return dataclasses.field(default=default, metadata={"group": group, "help": help, **facts})


def settings_of(cls: Any) -> list[Setting]:
    settings = []
    for field in dataclasses.fields(cls):
        if field.metadata:
            kind, *none = typing.get_args(field.type) or [typing.cast(type, field.type)]
            settings.append(Setting(field.name, kind, bool(none), **field.metadata))
    return settings


def check_settings(instance: Any) -> None:
    for each in settings_of(instance):
        each.check(getattr(instance, each.name))


def as_flag(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no{name}"
    return f"--{name}={value}"
