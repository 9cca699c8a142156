"""Runs code in a new interpreter, for what is decided once in a process or could kill it."""

import os
import subprocess
import sys
import textwrap

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's process controls")


def run_python(code, timeout=60, **environment):
    """What the code printed. It must end cleanly. A variable given as None is removed."""
    merged = {key: value for key, value in (os.environ | environment).items() if value is not None}
    finished = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=merged,
        timeout=timeout,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout.strip()
