"""Says in one line what to install, when an optional package is missing."""

import contextlib
from collections.abc import Iterator

from spanreader.errors import UserError


@contextlib.contextmanager
def requiring_extra(extra: str, purpose: str) -> Iterator[None]:
    """Put it round the imports. `extra` names a file of `requirements/`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(
            f"{purpose} needs the package {error.name}. In spanreader's checkout, run: "
            f"pip install -r requirements/{extra}.txt"
        ) from None
