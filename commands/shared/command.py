"""What every script shares: absl flags of its own, grouped help, and one-line errors."""

import io
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from spanreader import __version__
from spanreader.errors import UserError, naming_flags
from spanreader.extras import requiring_extra
from spanreader.models.settings import Setting
from spanreader.outputs import check_outputs, printable

_DEFINERS: dict[type, Callable[..., Any]] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_boolean,
    list: flags.DEFINE_list,
}


class Command:
    def __init__(self, description: str | None, takes_names: bool = False) -> None:
        self.description = description
        self.takes_names = takes_names
        self.flags = flags.FlagValues()
        self.flags.set_gnu_getopt(True)
        self.names: list[str] = []  # the arguments that are not flags
        self.may_be_bare = ""  # This flag's value may be left out, as in "--documents".
        self._groups: list[str] = []

    def flag(self, group: str, name: str, kind: type, help: str, default: Any = None) -> None:
        _DEFINERS[kind](name, default, help, flag_values=self.flags, module_name=group)
        if group not in self._groups:
            self._groups.append(group)

    def setting_flags(self, settings: Iterable[Setting]) -> None:
        for each in settings:
            choices = f"<{'|'.join(each.choices)}>: " if each.choices else ""
            self.flag(each.group, each.name, each.kind, choices + each.help)

    def given(self, settings: Iterable[Setting]) -> dict[str, Any]:
        values = {each.name: self.flags[each.name].value for each in settings}
        return {name: value for name, value in values.items() if value is not None}

    def check_outputs(
        self, outputs: Sequence[str], inputs: Sequence[str], files: Iterable[Path] = ()
    ) -> None:
        """`outputs` and `inputs` are flags, and `files` are further inputs."""
        written, read = ({x: self.flags[x].value for x in names} for names in (outputs, inputs))
        check_outputs(written, read, files)

    def run(self, action: Callable[["Command"], None], arguments: Sequence[str]) -> int:
        """Parses the flags, calls `action`, and returns the exit status."""
        if {"-h", "--help", "--helpfull"} & set(arguments):
            print(self.description, *map(self.flags.module_help, self._groups), sep="\n")
            return 0
        if "--version" in arguments:
            print("spanreader", __version__)
            return 0
        _log_to_stderr()
        if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may lack an answer's letters
            sys.stdout.reconfigure(errors="backslashreplace")
        if self.may_be_bare:  # absl has no such flags, so a bare one is given an empty value.
            following = [*arguments[1:], "-"]
            arguments = [
                each + "=" * (each == self.may_be_bare and after.startswith("-"))
                for each, after in zip(arguments, following, strict=False)
            ]
        try:
            self.names = self.flags(["spanreader", *arguments])[1:]
            if self.names and not self.takes_names:
                raise UserError(f"{self.names[0]!r} is not a flag. Write --name=value; see --help.")
            for name in self.flags:
                if self.flags[name].value == []:  # as from an unset shell variable
                    raise UserError(f"--{name} is empty. Give a path, or leave it out.")
            with naming_flags(), requiring_extra("training", "This command"):
                action(self)
            sys.stdout.flush()
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
        except BrokenPipeError:  # as under `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 128 + signal.SIGPIPE
        except flags.Error as error:
            return _fail(f"{str(error).rstrip('.')}. See --help.")
        except UserError as error:
            return _fail(str(error))
        except OSError as error:
            place, cause = error.filename or "a file", error.strerror or error
            return _fail(f"Cannot use {place}: {cause}. Check the path, rights and free space.")
        return 0


def _fail(message: str) -> int:
    print("Error:", printable(" ".join(message.splitlines())), file=sys.stderr)
    return 1


class _PrintingHandler(logging.StreamHandler):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _log_to_stderr() -> None:
    logger = logging.getLogger("spanreader")
    logger.handlers = [_PrintingHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
