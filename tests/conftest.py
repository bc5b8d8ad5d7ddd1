import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from spanreader import runtime
from tests.processes import skip_graph_optimizer

# Kept between test runs, so that the kernels compile once; never the user's own cache.
os.environ["SPANREADER_CACHE"] = str(Path(__file__).parents[1] / "build" / "test-cache")
os.environ["SPANREADER_MEANING"] = "0"  # Tests of search by meaning bring tiny models of their own.
runtime.start_keras(threads=2)
skip_graph_optimizer()

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_real_downloads(monkeypatch):
    from spanreader.preprocessing import downloads

    monkeypatch.setattr(downloads, "OFFICIAL", {})


@pytest.fixture(params=["native", "stock"])
def path(request):
    """Runs a test on each of the two paths."""
    from spanreader.layers import native
    from tests.helpers import native_kernels

    if request.param == "native":
        native_kernels()
    with native.choose(native=request.param == "native"):
        yield request.param


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A run folder whose reader has learned the sample. Do not write to it."""
    from tests.helpers import tiny, train_sample

    folder = tmp_path_factory.mktemp("trained") / "run"
    config = tiny("sos", hidden_size=24, learning_rate=0.01, batch_size=16)
    train_sample(config, folder, max_steps=250, evaluations=3)
    return folder


def folder_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to run this")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def real_data():
    return folder_from("SPANREADER_DATA")


@pytest.fixture(scope="session")
def hard_inputs():
    return folder_from("SPANREADER_INPUTS")
