"""The command as a process: pipes, terminals, locales, and input past the limits."""

import contextlib
import gzip
import json
import os
import subprocess
import sys
import zipfile

import openpyxl
import pytest

import fastpca
from fastpca.tables import limits

COMMAND = [sys.executable, "-m", "fastpca"]
FIT = [*COMMAND, "fit", "-o", "model.npz"]

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs terminals and memory caps")


def output_of(*arguments, **how):
    return subprocess.run(arguments, capture_output=True, check=True, **how)


def test_the_version(run):
    assert run("--version").stdout == f"fastpca {fastpca.__version__}\n"


@pytest.mark.parametrize("command", ["", "report", "fit", "transform", "monitor"])
def test_help_has_examples(run, command):
    assert f"Examples:\n    fastpca {command}" in run(f"{command} --help").stdout


def test_help_loads_no_heavy_library():
    imports = output_of(sys.executable, "-X", "importtime", "-m", "fastpca", "--help", text=True)
    loaded = {line.split()[-1] for line in imports.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"pandas", "scipy", "plotly", "jinja2", "clevercsv", "tqdm"}


def test_gzipped_standard_input_and_a_quiet_standard_error(folder):
    done = output_of(*FIT, "-", "--json", input=gzip.compress((folder / "wine.csv").read_bytes()))
    summary = json.loads(done.stdout)
    assert (summary["source"], summary["n_rows"], done.stderr) == ("standard input", 178, b"")


def test_a_file_behind_standard_input_is_not_overwritten(folder):
    before = (folder / "wine.csv").read_bytes()
    with (folder / "wine.csv").open() as table:
        done = subprocess.run(
            [*COMMAND, "fit", "-", "-o", "wine.csv"], stdin=table, capture_output=True
        )
    assert (done.returncode, (folder / "wine.csv").read_bytes()) == (2, before)


def test_a_locale_that_lacks_a_names_letters(folder):
    (folder / "t.csv").write_text("a,b,组\n1.5,2,x\n2.5,7,x\n4,3,x\n", encoding="utf-8")
    done = output_of(*FIT, "t.csv", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"\u7ec4" in done.stdout


def test_a_report_needs_no_pyarrow():
    script = "import sys; sys.modules['pyarrow'] = None; from fastpca.cli import main; main()"
    done = output_of(sys.executable, "-c", script, "report", "penguins.csv", "--group", "species")
    assert b"344 rows and 5 variables" in done.stdout


@linux_only
def test_a_terminal_is_shown_progress():
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([*FIT, "wine.csv"], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(screen, "rb", 0) as stream:
        while chunk := stream.read(1000):
            shown += chunk
    assert b"Reading" in shown
    assert b"Analysing" in shown


def endless_line(path):
    path.write_bytes(gzip.compress(b"7" * 10**7) * 500)


def too_many_columns(path):
    path.write_bytes(gzip.compress((b"1," * limits.MAX_COLUMNS + b"1\n") * 10) * 500)


def huge_workbook(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.filelist[0].file_size = limits.MAX_WORKBOOK_BYTES + 1


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(path)


@linux_only
@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (endless_line, limits.MAX_LINE_CHARACTERS),
        (too_many_columns, limits.MAX_COLUMNS),
        (huge_workbook, limits.MAX_WORKBOOK_BYTES),
        (far_cell, limits.MAX_SHEET_CELLS),
    ],
)
def test_input_past_a_limit_is_refused_in_little_memory_and_time(folder, make, limit):
    make(folder / "large")
    capped = (
        "from resource import *; setrlimit(RLIMIT_DATA, (2**30,) * 2); "
        "setrlimit(RLIMIT_CPU, (8, 8)); from fastpca.cli import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", capped, "report", "large"],
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread reserves memory
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert f"{limit:,}" in done.stderr
