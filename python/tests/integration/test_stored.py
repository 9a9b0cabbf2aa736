"""What a released Python package has stored goes on as it did in that release."""

import gzip
import json

import pytest

import ladle
from stored_run import STORED, go_on


@pytest.mark.parametrize("number", [1, 2])
def test_a_stored_run_goes_on_to_its_recorded_batches(tmp_path, number):
    path = tmp_path / "run.ladle"
    path.write_bytes(gzip.decompress((STORED / f"format-{number}.ladle.gz").read_bytes()))
    with ladle.open(path) as db:
        assert go_on(db, number > 1) == json.loads((STORED / f"format-{number}.json").read_text())
        assert db.check()["problems"] == []
