import random
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, Dataset

import ladle

EXAMPLES = Path(__file__).parents[3] / "examples"
INTEGERS = [getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = [torch.bool, *INTEGERS, torch.float16, torch.bfloat16, torch.float32, torch.float64]
EDGES = [[1, 2, 3, 0], [0, 0, 1, 3]]


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def noise(dtype, *shape):
    """Random bits, so floats include NaNs with payloads and subnormal numbers."""
    size, generator = (*shape[:-1], shape[-1] * dtype.itemsize), torch.Generator().manual_seed(0)
    top = 2 if dtype is torch.bool else 256
    return torch.randint(top, size, dtype=torch.uint8, generator=generator).view(dtype)


def bits(value):
    """Return something that is equal only for the same types, shapes and bits."""
    if isinstance(value, torch.Tensor):
        flat = torch.empty(value.shape, dtype=value.dtype).copy_(value.detach()).reshape(-1)
        return value.dtype, value.shape, flat.view(torch.uint8).numpy().tobytes()
    if isinstance(value, dict):
        return type(value), [(key, bits(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [bits(item) for item in value]
    return type(value), value


def rows_of(buffer):
    """Draw until every row of a small buffer has come up, and return them in order."""
    batch = buffer.sample(256, seed=0)
    _, places = np.unique(batch.ids.numpy(), return_index=True)
    return torch.stack([batch["x"][place] for place in places])


class Marked(torch.Tensor):
    pass


FORMS = {
    "transposed": lambda x: x.T,
    "strided": lambda x: x[1::2, ::3],
    "offset": lambda x: x[2:],
    "expanded": lambda x: x[:1].expand(3, -1),
    "channels last": lambda x: x.reshape(2, 2, 3, 2).to(memory_format=torch.channels_last),
    "negated lazily": lambda x: x._neg_view(),
    "leaf": lambda x: x.requires_grad_(),
    "computed": lambda x: x.requires_grad_() * 2,
    "parameter": nn.Parameter,
    "subclass": lambda x: x.as_subclass(Marked),
    "no dimensions": lambda x: x[1, 2],
    "no rows": lambda x: x[:0],
    "no columns": lambda x: x[:, :0],
}


@pytest.fixture(params=[torch.float32, torch.bfloat16], ids=str)
def floats(request):
    return torch.arange(24.0).reshape(4, 6).div(7).to(request.param)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_keeps_its_bits(db, dtype):
    db, x = db.as_torch(), noise(dtype, 4, 300)
    tensor = db.create_tensor("x", x[:2])
    tensor.append(x[:2])
    tensor[2:] = x[2:]
    assert bits([tensor.read(), tensor[1:3], tensor[3]]) == bits([x, x[1:3], x[3]])
    assert bits(tensor[[3, 0]]) == bits(torch.stack([x[3], x[0]]))

    group = {"x": x, "transposed": x.T, "number": x[0, 0], "empty": x[:0]}
    assert bits(db.put_tensors("group", group).read()) == bits(group)

    graph = db.create_graph("graph", EDGES)
    sample = graph.sample([0], [-1], node_features=["x"])
    assert sorted(sample.node.tolist()) == [0, 1, 2]
    assert bits(sample.node_features["x"]) == bits(torch.stack([x[i] for i in sample.node]))

    for buffered in False, True:
        buffer = db.create_replay(f"buffer{buffered}", 8, {"x": (dtype, 300)}, buffered=buffered)
        buffer.add(x=x[0])
        buffer.add(x=x[1:])
        assert bits(rows_of(buffer)) == bits(x)


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_tensor_is_stored(db, floats, form):
    db, x = db.as_torch(), FORMS[form](floats)
    assert bits(db.create_tensor("x", x).read()) == bits(x)
    assert bits(db.put_tensors("group", {"x": x}).read()) == bits({"x": x})


@pytest.mark.parametrize("buffered", [False, True])
@pytest.mark.parametrize("form", [form for form in FORMS if form not in ("no rows", "no columns")])
def test_any_form_of_tensor_is_a_row(db, floats, form, buffered):
    x = FORMS[form](floats)
    buffer = db.as_torch().create_replay("b", 8, {"x": (x.dtype, x.shape)}, buffered=buffered)
    for rows in x, x.expand(2, *x.shape), x.expand(0, *x.shape):
        buffer.add(x=rows)
    assert bits(rows_of(buffer)) == bits(x.expand(3, *x.shape))


def test_a_large_view_is_streamed(db):
    x = noise(torch.bfloat16, 4100, 4100).T
    assert x.nbytes > ladle._inputs.INLINE_BYTES
    got = db.as_torch().create_tensor("x", x).read()
    assert got.dtype == x.dtype and torch.equal(got.view(torch.int16), x.view(torch.int16))


def test_bfloat16_is_rounded_as_torch_does_and_widened_for_numpy(db):
    ties = torch.tensor([1 + 2**-8, 1 + 3 * 2**-8])
    x = torch.cat([torch.randn(1000, generator=torch.Generator().manual_seed(0)), ties])
    tensor = db.create_tensor("x", x, dtype=torch.bfloat16)
    assert bits(tensor.as_torch().read()) == bits(x.bfloat16())
    assert bits(torch.from_numpy(tensor.read())) == bits(x.bfloat16().float())
    buffer = db.as_torch().create_replay("b", 1, {"x": (torch.bfloat16, len(x))})
    buffer.add(x=x)
    assert bits(rows_of(buffer)[0]) == bits(x.bfloat16())


@pytest.mark.parametrize("buffered", [False, True])
def test_a_buffer_copies_rows_and_takes_errors_as_priorities(db, buffered):
    fields = {"x": torch.float32}
    buffer = db.as_torch().create_replay("b", 4, fields, alpha=1, epsilon=0, buffered=buffered)
    x, errors = torch.arange(4.0), torch.tensor([[1.0], [3.0], [-4.0]], requires_grad=True)
    buffer.add(x=x, priority=torch.tensor(8.0, dtype=torch.bfloat16))
    x.zero_()
    ids = torch.tensor([0, 1, 2])
    buffer.update_priorities(ids, errors.abs())
    ids.zero_()
    batch = buffer.sample(256, seed=0)
    assert batch["x"].tolist() == batch.ids.tolist()
    want = torch.tensor([1, 3, 4, 8])[batch.ids] / 16
    assert batch.probability.tolist() == pytest.approx(want.tolist())


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_a_graph_of_any_integers(db, dtype):
    pairs = torch.tensor(EDGES).T.contiguous().to(dtype)
    graph = db.as_torch().create_graph("g", pairs[:3].T, num_nodes=4)
    graph.append(pairs[3:].T)
    assert bits(graph.edge_index()) == bits(torch.tensor(EDGES))
    for nodes in pairs[:1, 0], pairs[0, 0]:
        assert bits(graph.sample(nodes, [-1, -1]).node) == bits(torch.tensor([1, 3, 0]))


def test_a_graph_with_tensors_for_weights_times_and_masks(db, floats):
    weight = nn.Parameter(torch.tensor([0, 1, 1, 1], dtype=floats.dtype))
    graph = db.as_torch().create_graph("weighted", torch.tensor(EDGES), weight=weight)
    assert set(graph.sample([0], [50], weighted=True, replace=True, seed=0).edge.tolist()) == {1}

    graph = db.as_torch().create_graph(
        "timed", torch.tensor(EDGES), time=torch.tensor([5, 9, 1, 1])
    )
    assert graph.sample([0], [-1], time=torch.tensor([7])).edge.tolist() == [0]

    loader = graph.loader(torch.tensor([False, True, False, True]), [1], ignore_time=True)
    assert bits([one.node for one in loader]) == bits([torch.tensor([1, 3]), torch.tensor([3, 0])])

    empty = db.as_torch().create_graph("empty", torch.empty(2, 0, dtype=torch.int64), num_nodes=3)
    assert bits(empty.sample([2], [1]).edge_index) == bits(torch.empty(2, 0, dtype=torch.int64))


INDEXES = {
    "rows": torch.tensor([3, -1, 0]),
    "int32": torch.tensor([2, 0], dtype=torch.int32),
    "strided": torch.arange(4)[::2],
    "no dimensions": torch.tensor(2),
    "two dimensions": torch.tensor([[0, 1], [3, 2]]).T,
    "empty": torch.empty(0, dtype=torch.int64),
    "mask": torch.tensor([True, False, False, True]),
    "mask of one": torch.tensor([False, True, False, False]),
    "pairs": (torch.tensor([0, 3]), torch.tensor([5, 1])),
    "one pair": (torch.tensor([2]), torch.tensor([5])),
    "columns": (slice(1, 3), torch.tensor([5, 1])),
    "one column": (slice(1, 3), torch.tensor([5])),
    "slice": slice(torch.tensor(1), torch.tensor(3)),
}


@pytest.mark.parametrize("index", INDEXES)
def test_tensors_as_indexes(db, index):
    x, index = torch.arange(24.0).reshape(4, 6), INDEXES[index]
    tensor = db.create_tensor("x", x)
    assert bits(tensor.as_torch()[index]) == bits(x[index])
    assert bits(torch.from_numpy(tensor[index])) == bits(x[index])


def test_tensors_as_indexes_of_a_write(db, floats):
    tensor = db.as_torch().create_tensor("x", floats)
    for index in INDEXES["rows"][1:], INDEXES["mask"], INDEXES["no dimensions"]:
        tensor[index] = floats[index] = floats[index] + 1
        assert bits(tensor.read()) == bits(floats)
    with pytest.raises(ladle.InvalidError, match="must be integers"):
        tensor[torch.tensor([1.0])]


@pytest.mark.parametrize("rows", [2, 4000], ids=["small", "large"])
def test_results_are_the_callers_own(db, rows):
    x = torch.arange(4000.0 * 64).reshape(4000, 64)
    plain = db.create_tensor("x", x)
    tensor, index = plain.as_torch(), torch.arange(rows)
    kept = tensor[index].add_(1)
    weights = nn.Parameter(tensor[index])
    weights.square().sum().backward()
    for _ in range(8):
        assert torch.equal(tensor[index], x[:rows])
    assert torch.equal(kept, x[:rows] + 1) and torch.equal(weights.grad, 2 * x[:rows])
    assert isinstance(plain[index], np.ndarray)


REFUSED = {
    "coo": (lambda: torch.eye(2).to_sparse(), "sparse; call to_dense"),
    "csr": (lambda: torch.eye(2).to_sparse_csr(), "sparse; call to_dense"),
    "meta": (lambda: torch.empty(2, 2, device="meta"), "meta tensor"),
    "complex": (lambda: torch.eye(2, dtype=torch.complex64), "complex64 is not one of"),
    "float8": (lambda: torch.eye(2).to(torch.float8_e4m3fn), "float8_e4m3fn.* is not one of"),
    "nested": (lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), "nested"),
    "lazy": (lambda: nn.LazyLinear(2).weight, "uninitialized"),
}


@pytest.mark.filterwarnings("ignore:.*(beta state|prototype stage)")
@pytest.mark.parametrize("sort", REFUSED)
def test_what_cannot_be_stored_is_refused(db, sort):
    make, message = REFUSED[sort]
    x, durable = make(), db.create_replay("b", 4, {"x": ("float32", (2, 2))})
    for what, call in [
        ("the array", lambda: db.create_tensor("x", x)),
        ("'bad'", lambda: db.put_tensors("x", {"good": torch.ones(1), "bad": x})),
        ("the field 'x'", lambda: durable.add(x=x)),
        ("the field 'x'", lambda: db.replay("b", buffered=True).add(x=x)),
        ("edges", lambda: db.create_graph("x", x)),
        ("state: bad", lambda: ladle.Checkpoint(db, state={"bad": x}).save()),
    ]:
        with pytest.raises(ladle.InvalidError, match=f"^{what}: .*{message}"):
            call()
    db.flush()
    assert db.version == 1


def network():
    return nn.Sequential(nn.Linear(6, 16), nn.BatchNorm1d(16), nn.Dropout(0.3), nn.Linear(16, 1))


def test_a_state_dict_in_a_transaction(db, floats):
    torch.manual_seed(0)
    model, fresh = network().to(floats.dtype), network().to(floats.dtype)
    model(floats)  # which moves the running statistics
    with db.transaction(tags=["best"]) as tx:
        tx.put_tensors("model", model.state_dict())
        tx.dict("metrics")["loss"] = 0.5
        assert "model" not in db
    db.put_tensors("model", dict(fresh.named_parameters()))
    state = db.at("best").as_torch().get_tensors("model")
    assert bits(state) == bits(dict(model.state_dict()))
    fresh.load_state_dict(state)
    assert bits(fresh.eval()(floats)) == bits(model.eval()(floats))


class Everything(Dataset):
    def __init__(self, db):
        self.tensor, self.graph, self.buffer = db.tensor("x"), db.graph("g"), db.replay("b")
        self.text, self.log = db.text("t"), db.list("log")
        self.held = self.tensor[torch.arange(1000)]  # a large reply, which a fork inherits

    def __len__(self):
        return 6

    def __getitem__(self, i):
        if torch.utils.data.get_worker_info():
            self.log.append(i)
        return {
            "rows": self.tensor[torch.arange(i, 1000 + i)],
            "held": self.held[i].clone(),
            "nodes": self.graph.sample([i % 4], [1, 1], seed=i).node,
            "draw": self.buffer.sample(4, seed=i)["x"],
            "tokens": self.text[i % 3]["input_ids"],
        }


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_handles_in_the_workers_of_a_data_loader(db, start):
    db = db.as_torch()
    db.create_tensor("x", noise(torch.bfloat16, 1010, 256))
    db.create_graph("g", EDGES)
    db.create_replay("b", 64, {"x": torch.int64}).add(x=torch.arange(64))
    db.create_text("t", EXAMPLES / "notes.jsonl", EXAMPLES / "tokenizer.json")
    data = Everything(db)
    loader = DataLoader(data, batch_size=None, num_workers=2, multiprocessing_context=start)
    assert bits(list(loader)) == bits([data[i] for i in range(6)])
    assert sorted(db.list("log")) == [*range(6)]


def test_a_tensor_is_a_dataset(db, floats):
    tensor = db.as_torch().create_tensor("x", floats)
    loader = DataLoader(tensor, batch_size=3, num_workers=1, multiprocessing_context="fork")
    assert bits(list(loader)) == bits([floats[:3], floats[3:]])


SCHEDULES = {
    "steps": lambda optimizer: lr_scheduler.MultiStepLR(optimizer, [3, 9, 9, 12], 0.5),
    "cycle": lambda optimizer: lr_scheduler.OneCycleLR(optimizer, 0.05, total_steps=20),
}


class Run:
    """Each step depends on every part of the checkpoint, and on each global generator."""

    def __init__(self, db, schedule, seed):
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
        self.model = network()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 0.01, amsgrad=True)
        self.scheduler = SCHEDULES[schedule](self.optimizer)
        self.scaler = torch.amp.GradScaler("cpu", init_scale=4.0, growth_interval=3)
        self.generator = torch.Generator().manual_seed(seed)
        self.progress = {"losses": []}
        self.checkpoint = ladle.Checkpoint(db, **vars(self))

    def train(self, steps):
        for _ in range(steps):
            x = torch.randn(8, 6, generator=self.generator) + random.random() + np.random.rand()
            with torch.autocast("cpu", torch.bfloat16):
                loss = (self.model(x).float() - x.sum(1, keepdim=True)).square().mean()
            self.optimizer.zero_grad()
            self.scaler.scale(loss).backward()
            self.scaler.step(self.optimizer)
            self.scaler.update()
            self.scheduler.step()
            self.progress["losses"].append(loss.item())

    def state(self):
        parts = self.model, self.optimizer, self.scheduler, self.scaler
        return bits(
            [*(one.state_dict() for one in parts), self.generator.get_state(), self.progress]
        )


@pytest.mark.parametrize("saved_at", [0, 7])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_training_goes_on_bit_for_bit_after_a_restore(db, schedule, saved_at):
    whole = Run(db, schedule, seed=1)
    whole.train(16)

    first = Run(db, schedule, seed=1)
    assert not first.checkpoint.restore()
    first.train(saved_at)
    first.checkpoint.save()
    saved = first.state()
    first.train(2)
    db.close()

    with ladle.open("run.ladle") as again:
        for seed in 2, 3:  # the second shows that training has not changed what was saved
            second = Run(again, schedule, seed)
            assert second.state() != saved
            assert second.checkpoint.restore()
            assert second.state() == saved
            second.train(16 - saved_at)
            assert second.state() == whole.state()
