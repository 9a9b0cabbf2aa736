import re
import runpy
import sys
from pathlib import Path

import pytest
import torch
from huggingface_hub import snapshot_download

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def test_the_example_learns_corrects_and_goes_on(db, root, public, monkeypatch, capsys):
    """The sentences repeat, so that a short run can find the entities of the held-out ones."""
    try:
        snapshot_download(MODEL, allow_patterns=["config.json", "tok*", "model.safetensors"])
    except OSError as error:
        pytest.skip(f"the Hugging Face hub does not give {MODEL}: {error}")
    sentences = re.split(r"\n\s*\n", public("text/wnut17train.conll").read_text())
    short = [s for s in sentences if s.count("\n") < 8 and "\tB-location" in s and "/" not in s]
    Path("few.conll").write_text("\n\n".join([*short[:4], "in\tO\nNY\tO"] * 20))

    line = "example run.ladle few.conll --held-out 0.2 --epochs 4 --more-epochs 3"
    monkeypatch.setattr(sys, "argv", [*line.split(), "--learning-rate", "5e-4"])
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        runpy.run_path(str(root / "examples/token_classifier.py"), run_name="__main__")
    finally:
        torch.set_num_threads(threads)
    printed = capsys.readouterr().out

    text = db.text("few")
    train, held_out = text.split(0.2, seed=0)
    steps = -(-len(train) // 16)
    for name, epochs in ("first", 4), ("second", 7):
        scores = held_out.score(name)
        assert f"{name}: F1 {scores['f1']:.3f} after step {epochs * steps}," in printed
        assert scores["documents"] == held_out.stats()["documents"]
    assert scores["f1"] > 0.7
    assert printed.count("'loss'") == 7  # the second run has not begun again

    corrected = re.search(r"corrected document (\d+)", printed)[1]
    assert [span["text"] for span in train.document(id=corrected)["spans"]] == ["NY"]
    assert db.at(1).text("few").document(id=corrected)["spans"] == []
