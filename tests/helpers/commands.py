"""The command line, in this process or in one of its own, and what a disturbed run must come to."""

import json
import multiprocessing
import os
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tiny
from typer.testing import CliRunner

from introspection_probes.cli import app

# Forked from a process that has done the imports, a command starts at once.
_FORKING = multiprocessing.get_context("forkserver")
_FORKING.set_forkserver_preload(
    [
        "transformers.models.llama.modeling_llama",
        "transformers.models.auto.tokenization_auto",
        "introspection_probes.runs.runner",
        "introspection_probes.kit",
        "introspection_probes.cli",
        "transformers.integrations.accelerate",
    ]
)


def introspect(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


def brief_run(model):
    return ["run", Path(__file__).with_name("brief.py"), "--model", model]


def small_run(model):
    """The words that give the fixture `small_run`."""
    settings = (f"--set={name}={json.dumps(value, ensure_ascii=False)}" for name, value in tiny.SMALL.items())
    return ["run", "injected-thoughts", "--model", model, *settings]


def trials(folder):
    return pd.read_parquet(folder / "trials.parquet")


def _command(words, log, largest_file):
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(output, 1)
    os.dup2(output, 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    app(words)


def started(words, log, largest_file=None):
    process = _FORKING.Process(target=_command, args=([str(word) for word in words], log, largest_file), daemon=True)
    process.start()
    return process


def wait_until(condition, process):
    while process.is_alive() and not condition():
        time.sleep(0.002)


def assert_same_trials(first, second):
    """None is lost or doubled, and each has the same prompt and reply, and the same numbers up to rounding."""
    assert first["id"].is_unique
    numbers = [name for name in second if pd.api.types.is_float_dtype(second[name])]
    exact = [name for name in ("id", "prompt", "reply") if name in second]
    pd.testing.assert_frame_equal(first[exact], second[exact])
    np.testing.assert_allclose(first[numbers].to_numpy(float), second[numbers].to_numpy(float), atol=1e-3, rtol=1e-3)
