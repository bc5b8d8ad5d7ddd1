"""Writes a copy of the notebook, which tours the trained readers and runs a small study.

spanreader notebook --output=study.ipynb
"""

import logging
import shlex
import shutil
from pathlib import Path

from spanreader import storage
from spanreader.commands.shared.command import Command
from spanreader.errors import UserError

log = logging.getLogger(__name__)


def define_flags() -> Command:
    command = Command(__doc__)
    command.flag("Notebook", "output", str, "The new file.", "study.ipynb")
    return command


def run(command: Command) -> None:
    output = Path(command.flags.output).expanduser()
    if output.exists():
        raise UserError(f"{output} exists already. Open it, or name a new file with --output.")
    with storage.replacing(output) as partial:
        shutil.copyfile(Path(__file__).parents[1] / "experiments/results.ipynb", partial)
    log.info("Open it with: jupyter lab %s", shlex.quote(str(output)))
