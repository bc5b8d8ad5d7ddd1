"""Compiling and caching the kernels, and the same tests on other builds of them."""

import platform
import re
import shutil
import subprocess

import pytest
import tensorflow as tf

from spanreader.experiments.machine import describe_machine
from spanreader.layers.native import build
from tests.processes import python

needs_gcc = pytest.mark.skipif(
    platform.system() != "Linux" or not shutil.which("g++"), reason="needs g++ on Linux"
)


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [("CXX", "no-such-compiler", r"no C\+\+ compiler"), ("CXX", "false", "the build failed")],
)
def test_without_a_working_compiler_one_line_says_so(monkeypatch, caplog, variable, value, reason):
    monkeypatch.setenv(variable, value)
    assert build.load_library() is None
    (line,) = caplog.messages
    assert re.search(f"^Using stock Keras.*{reason}", line)


@needs_gcc
def test_the_cache_key_follows_source_version_and_cpu(monkeypatch, tmp_path):
    keys = {build._fingerprint(["g++"]), build._fingerprint(["g++", "-march=native"])}
    assert build._fingerprint(["g++"]) in keys
    monkeypatch.setattr(tf, "__version__", "9.9")
    keys.add(build._fingerprint(["g++"]))
    shutil.copytree(build._SOURCES, tmp_path / "edited")
    (tmp_path / "edited" / "cells.h").write_text("")
    monkeypatch.setattr(build, "_SOURCES", tmp_path / "edited")
    keys.add(build._fingerprint(["g++"]))
    assert len(keys) == 4


@needs_gcc
def test_a_compiler_that_rejects_march_native_is_used_without_it(tmp_path):
    (script := tmp_path / "old.sh").write_text('case "$*" in *march*) exit 1;; esac; exec g++ "$@"')
    old = ["sh", str(script)]
    assert "-march=native" in build._flags(["g++"])
    assert build._flags(old) == [x for x in build._flags(["g++"]) if x != "-march=native"]
    assert build._fingerprint(old + build._flags(old))


def test_a_truncated_library_is_never_loaded(tmp_path):
    built, cached = tmp_path / "built.so", tmp_path / "cached.so"
    built.write_bytes(bytes(range(200)))
    build._keep(built, cached)
    assert build._is_whole(cached)
    cached.write_bytes(cached.read_bytes()[:100])
    assert not build._is_whole(cached)


def run_kernel_tests(flags, **environment):
    environment |= {"CXX": "g++", "SPANREADER_CXXFLAGS": flags}
    arguments = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/layers/test_native.py"]
    output = python(*arguments, environment=environment).stdout
    assert " passed" in output
    assert "skipped" not in output


@pytest.mark.slow
@needs_gcc
def test_the_kernels_are_clean_under_address_sanitizer():
    runtimes = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    run_kernel_tests(
        "-O1 -fsanitize=address",
        LD_PRELOAD=" ".join(runtimes),
        ASAN_OPTIONS="detect_leaks=0:alloc_dealloc_mismatch=0:new_delete_type_mismatch=0",
        TF_ENABLE_ONEDNN_OPTS="0",  # its pooling allocator would hide an overrun
    )


@pytest.mark.slow
@needs_gcc
@pytest.mark.skipif("avx512f" not in describe_machine(), reason="the usual build has none")
def test_the_kernels_are_right_without_avx512():
    run_kernel_tests("-mno-avx512f")
