"""Serves a reader over HTTP, with a web page for trying it.

spanreader serve --documents=notes/
spanreader serve --run_dir=runs/bidaf,runs/dcn

Several readers answer side by side on the page. The first one answers everything else.
"""

import ipaddress
import logging
import socket
import threading
import time

from spanreader.commands.ask import add_collection_flags, open_collection
from spanreader.commands.shared.command import Command
from spanreader.commands.shared.reader_flags import add_reader_flags, load_reader
from spanreader.documents.collection import Collection, existing
from spanreader.errors import UserError, naming_flags
from spanreader.extras import requiring_extra

log = logging.getLogger(__name__)

_UPDATE_SECONDS = 2  # the shortest pause between two updates of the index
_IDLE_CORE_SHARE = 0.05  # the most that is spent on looking at a folder that does not change


def define_flags() -> Command:
    command = Command(__doc__)
    command.flag("Server", "host", str, "The address to listen on.", "127.0.0.1")
    command.flag("Server", "port", int, "The port; 0 takes any that is free.", 8000)
    add_collection_flags(command)
    add_reader_flags(command)
    command.flags["run_dir"].help = "Runs, saved readers or hf://NAME. Unset: the shipped reader."
    command.flags["weights"].help = "Not used, because the server's readers are not an ensemble."
    return command


def run(command: Command) -> None:
    with requiring_extra("serve", "The server"):
        from spanreader.serving.connections import http_server
        from spanreader.serving.routes import create_app

    flags, documents = command.flags, None
    if flags["run_dir"].present > 1:
        raise UserError("--run_dir is given twice. List the readers in one, with commas between.")
    if flags.weights is not None:
        raise UserError("The server's readers are not an ensemble. Leave --weights out.")
    if flags.documents is not None:
        existing(flags.documents)
    elif flags.index is not None:
        raise UserError("--index keeps the index of --documents. Give both.")
    with _listen(flags.host, flags.port) as listener:
        readers = {path: load_reader(command, [path]) for path in flags.run_dir or ["shipped"]}
        if flags.documents is not None:
            first = next(iter(readers.values()))
            documents = open_collection(command, first, wait=False)
            threading.Thread(target=_keep_index_current, args=[documents], daemon=True).start()

        address, port = listener.getsockname()[:2]
        name = f"[{address}]" if ":" in address else address
        # Otherwise a web site could point its own name at this machine, and read the answers.
        hosts = ["localhost", name] if ipaddress.ip_address(address).is_loopback else None
        if hosts is None:
            log.warning("There is no password: whoever can reach this machine can ask it.")
        server = http_server(create_app(readers, documents, hosts))
        print(f"Serving on http://{name}:{port}", flush=True)
        with naming_flags(False):  # A client sends fields, not flags.
            server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise UserError(f"--port must be from 0 to 65535, not {port}.")
    if not host:  # An unset shell variable must not open the server on every address.
        raise UserError("--host is empty. Give an address, or leave it out.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(f"Cannot listen: {error.strerror}. Change --port or --host.") from None
    # Without this, Nagle's algorithm delays each reply by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _keep_index_current(documents: Collection) -> None:
    """Updates the index for as long as the server runs. A failure that lasts is logged once."""
    last_failure = None
    while True:
        time.sleep(_UPDATE_SECONDS)
        started, files, failure = time.thread_time(), documents.files, None
        try:
            documents.update()
        except Exception as error:  # If this thread ended, the index would never be updated again.
            failure = str(error)
            if failure != last_failure:
                is_bug = not isinstance(error, OSError | UserError)
                log.warning("The index was not updated: %s", error, exc_info=is_bug)
        last_failure = failure
        if documents.files == files:
            time.sleep((time.thread_time() - started) / _IDLE_CORE_SHARE)
