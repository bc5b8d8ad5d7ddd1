"""The pools of workers leave nothing behind."""

from tests.processes import python

# A queue's thread frees its semaphores as it ends. Here it is slow, as on a busy machine.
SLOW_TO_FREE = """
import threading, time
from multiprocessing.connection import Connection
from loky.backend import resource_tracker
from spanreader.experiments.study import workers

def unregister(*arguments, real=resource_tracker.unregister):
    if threading.current_thread().daemon:
        time.sleep(0.2)
    real(*arguments)

def close(self, real=Connection.close):
    if threading.current_thread().daemon:
        time.sleep(0.1)
    real(self)

resource_tracker.unregister = unregister
Connection.close = close
workers._set_up, workers._attempt_with_log = max, abs
with workers.Workers(1) as pool:
    print(pool.start(-7).result())
del pool
time.sleep(0.15)
"""


def test_no_semaphore_is_reported_as_leaked(tmp_path):
    done = python("-c", SLOW_TO_FREE, cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("7\n", "")
