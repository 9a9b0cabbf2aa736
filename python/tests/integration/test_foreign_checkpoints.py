"""Checkpoints that hold more than tensors, written by the real libraries."""

import argparse
import collections
import dataclasses
import datetime
import decimal
import enum
import functools
import os
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import safetensors.torch
import torch

SAVING = [
    {},
    {"pickle_protocol": 4},
    {"pickle_protocol": 5},
    {"pickle_protocol": 5, "_use_new_zipfile_serialization": False},
    {"_use_new_zipfile_serialization": False},
]


class Mode(enum.Enum):
    TRAIN = "train"


@dataclasses.dataclass
class Settings:
    path: Path
    mean: torch.Tensor | None = None
    parent: object = None


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: torch.Tensor


class Attributes(dict):
    pass


class Harmful:
    def __reduce__(self):
        return os.mkdir, ("ran",)


Pair = collections.namedtuple("Pair", "first second")


def imported(cli, arguments):
    notes = cli(f"tensor import f t {arguments} --overwrite")["notes"]
    cli("tensor export f t out.pt")
    return torch.load("out.pt", weights_only=True), " ".join(notes)


def assert_same(got, want):
    torch.testing.assert_close(got, dict(want), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("options", SAVING, ids=range(len(SAVING)))
def test_what_is_not_a_tensor_is_left_out_with_a_note(cli, options):
    cycle = Settings(Path("a"))
    cycle.parent = [cycle]
    others = {
        "path": Path("data/run"),
        "mode": Mode.TRAIN,
        "cycle": cycle,
        "when": datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC),
        "amounts": [decimal.Decimal("1.5"), 1j, 1 << 3000, bytearray(b"x"), range(3)],
        "factory": functools.partial(torch.optim.Adam, lr=0.1),
        "types": [torch.complex64, torch.float16, torch.nn.Linear, np.dtype("f4")],
        "loss": torch.nn.MSELoss(),
        "recent": collections.deque([1.0], maxlen=3),
        "names": np.array(["a", "b"]),
        "dates": np.array(["2024-01-01"], "datetime64[D]"),
        "harmful": Harmful(),
    }
    torch.save({"w": torch.arange(3), **others}, "in.pt", **options)
    got, notes = imported(cli, "in.pt")
    assert_same(got, {"w": torch.arange(3)})
    assert all(f'"{name}"' in notes for name in others)
    assert not Path("ran").exists()


@pytest.mark.parametrize("options", SAVING, ids=range(len(SAVING)))
def test_tensors_within_objects_are_read(cli, options):
    t = [torch.full((2,), float(i)) for i in range(7)]
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    cube = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    arrays = {"c": cube, "f": cube.T, "k": cube.transpose(1, 2, 0), "big": cube.astype(">i2")}
    checkpoint = {
        "settings": Settings(Path("a"), t[0]),
        "slotted": Slotted(t[1]),
        "attributes": Attributes(w=t[2]),
        "pair": Pair(3, t[3]),
        "args": argparse.Namespace(prior=t[4]),
        "by_mode": {Mode.TRAIN: t[5]},
        "recent": collections.deque([t[6]]),
        "ema": model,
        **arrays,
    }
    names = "settings.mean slotted.scale attributes.w pair.1 args.prior by_mode.train recent.0"
    want = dict(zip(names.split(), t, strict=True))
    want |= {f"ema.{name}": value for name, value in model.state_dict().items()}
    want |= {name: torch.tensor(a.astype(np.int16)) for name, a in arrays.items()}
    torch.save(checkpoint, "in.pt", **options)
    assert_same(imported(cli, "in.pt")[0], want)


def test_no_tensor_is_dropped_silently(cli):
    weight = torch.nn.Parameter(torch.ones(2))
    weight.mask = torch.zeros(5)
    torch.save({"w": weight}, "in.pt")
    assert "left out 1 tensor that no name leads to" in imported(cli, "in.pt")[1]

    odd = {"sparse": torch.eye(2).to_sparse(), "complex": torch.ones(2, dtype=torch.complex64)}
    for name, value in odd.items():
        torch.save({name: value, "model": {"w": torch.ones(2)}}, "in.pt", **SAVING[-1])
        assert f'"{name}"' in cli("tensor import f u in.pt", fails=True)
        assert_same(imported(cli, "in.pt --key model")[0], {"w": torch.ones(2)})


class Module(pl.LightningModule):
    def __init__(self, out, mode, settings):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(2, 1)

    def training_step(self, batch, _):
        loss = self.layer(batch).square().mean()
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


@pytest.mark.filterwarnings("ignore")
def test_a_checkpoint_of_lightning(cli):
    module = Module(Path("out"), Mode.TRAIN, Settings(Path("a")))
    best = pl.callbacks.ModelCheckpoint("saved", monitor="loss")
    callbacks = [best, pl.callbacks.EarlyStopping("loss")]
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = pl.Trainer(max_epochs=1, accelerator="cpu", callbacks=callbacks, **quiet)
    trainer.fit(module, torch.utils.data.DataLoader(torch.ones(2, 2)))
    got, notes = imported(cli, best.best_model_path)
    assert '"hyper_parameters"' in notes
    assert got[f"callbacks.{best.state_key}.best_model_score"] == best.best_model_score
    assert_same(imported(cli, f"{best.best_model_path} --key state_dict")[0], module.state_dict())


@pytest.mark.parametrize("name", ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"])
def test_every_float8_is_widened_exactly(cli, name):
    every = torch.arange(256, dtype=torch.uint8).repeat(40).view(getattr(torch, f"float8_{name}"))
    every = every.reshape(40, 256)
    torch.save({"a": every, "b": every.T[1:]}, "in.pt")
    files = {"in.pt": {"a": every.float(), "b": every.float().T[1:]}}
    if name != "e8m0fnu":  # which the library cannot write
        safetensors.torch.save_file({"a": every}, "in.safetensors")
        files["in.safetensors"] = {"a": every.float()}
    for file, want in files.items():
        got, notes = imported(cli, file)
        assert_same({key: value.float() for key, value in got.items()}, want)
        assert f"of float8_{name} to float" in notes
