import csv
import io

import pytest
from support.bench import Bench

from streamsde.cli import main


@pytest.fixture
def bench(tmp_path):
    yield (bench := Bench(tmp_path))
    bench.crash()


@pytest.fixture
def export(bench, capsys):
    def run(*arguments):
        capsys.readouterr()
        assert main(["export", *arguments, "--state", str(bench.state)]) == 0
        return list(csv.reader(io.StringIO(capsys.readouterr().out)))

    return run
