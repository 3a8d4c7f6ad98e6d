"""What is printed can be read, and pasted, in any terminal."""

import os
import subprocess
import sys

import pytest

from knnflow.config import shell
from tests.tables import clinic


def test_output_that_is_redirected_in_cp1252_keeps_every_letter(tmp_path):
    table = clinic(40).replace({"diagnosis": {"B": "łagodny", "M": "złośliwy"}})
    table.to_csv(tmp_path / "wyniki.csv", index=False)
    done = subprocess.run(
        [sys.executable, "-m", "knnflow", "validate", tmp_path / "wyniki.csv"],
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    assert "łagodny" in done.stdout.decode("utf-8")


def test_a_printed_command_can_be_pasted_into_this_systems_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "my cases & (more), it's.csv"
    done = subprocess.run(
        shell.command("validate", name), shell=True, capture_output=True, text=True
    )
    assert (done.returncode, name in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("words", "command"),
    [
        (["knnflow", "predict", r"C:\data\new.csv"], r"knnflow predict C:\data\new.csv"),
        (["knnflow", "--store", "my runs\\"], r'knnflow --store "my runs\\"'),
        ([r"C:\My Study\knnflow.exe", "a,b"], r'C:\"My Study"\knnflow.exe "a,b"'),
        ([r"my env\knnflow.exe", "runs"], r'.\"my env"\knnflow.exe runs'),
    ],
)
def test_a_windows_command_never_starts_with_a_quote_nor_uses_single_ones(words, command):
    assert shell.windows_command(words) == command
