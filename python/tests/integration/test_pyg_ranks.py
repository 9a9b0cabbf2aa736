"""Seeds, shards and resuming: under torch's generator, in a process group, and with Lightning."""

import itertools
import json
import subprocess
import sys

import pytest
import pytorch_lightning as pl
import torch
from torch.utils.data import DistributedSampler
from torch_geometric.data import Data

import ladle
from ladle import pyg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def data(db):
    torch.manual_seed(0)
    graph = Data(x=torch.randn(50, 2), edge_index=torch.randint(50, (2, 600)))
    return pyg.put_data(db, "g", graph)


@pytest.fixture
def make(data):
    return lambda **more: pyg.NeighborLoader(data, [2], **{"batch_size": 4, "shuffle": True} | more)


def drawn(batches):
    return [(b.input_id.tolist(), b.e_id.tolist()) for b in batches]


def seeds(*shares):
    return sorted(i for share in shares for ids, _ in share for i in ids)


@pytest.mark.parametrize("ranks", [{}, {"rank": 1, "world_size": 2}])
def test_manual_seed_decides(make, ranks):
    def after(seed, loader):
        torch.manual_seed(seed)
        return drawn(loader or make(**ranks))

    assert after(1, None) == after(1, None) != after(2, None)
    assert after(1, None) != drawn(make(**ranks))  # a loader that is made anew for each epoch
    torch.seed()
    loader = make(**ranks)
    first = after(1, loader)
    assert drawn(loader) != first != after(2, loader)
    assert drawn([loader.load(0, 2)]) == [first[2]]
    assert after(1, loader) == first == after(1, make(**ranks))


def test_shards_are_disjoint_however_the_ranks_are_seeded(make):
    shares = []
    for rank in range(3):
        torch.manual_seed(rank)
        shares.append(drawn(make(rank=rank, world_size=3)))
    assert seeds(*shares) == list(range(50))


def test_a_checkpoint_resumes_every_later_epoch(db, make):
    def train(loader, steps):
        epochs = itertools.chain.from_iterable(itertools.repeat(loader))
        return [(b.e_id.tolist(), torch.rand(()).item()) for b in itertools.islice(epochs, steps)]

    torch.manual_seed(1)
    want = train(make(), 40)
    for steps in 5, 13:
        torch.manual_seed(1)
        got = train(loader := make(), steps)
        ladle.Checkpoint(db, loader=loader).save()
        torch.seed()
        ladle.Checkpoint(db, loader=(loader := make())).restore()
        assert got + train(loader, 40 - steps) == want


@pytest.mark.parametrize("counts", [(2, 3), (3, 1)])
@pytest.mark.parametrize("by_sampler", [False, True])
def test_resuming_on_another_number_of_ranks(make, counts, by_sampler):
    def shard(rank, ranks):
        if not by_sampler:
            return make(rank=rank, world_size=ranks)
        return make(shuffle=False, sampler=DistributedSampler(range(50), ranks, rank))

    before, after = ([shard(rank, ranks) for rank in range(ranks)] for ranks in counts)
    for loader in before if by_sampler else ():
        loader.sampler.set_epoch(4)
    done = [drawn(itertools.islice(loader, 2)) for loader in before]
    for loader in after:
        loader.load_state_dict(before[0].state_dict())
    assert seeds(*done, *map(drawn, after)) == list(range(50))


def test_a_state_of_other_options_is_refused(data, make):
    loader = make()
    next(iter(loader))
    others = {"input_nodes": torch.arange(50).flip(0), "replace": True, "attrs": []}
    for name, value in others.items():
        with pytest.raises(ValueError, match=f"with {name}="):
            make(**{name: value}).load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="num_neighbors"):
        pyg.NeighborLoader(data, [3], batch_size=4, shuffle=True).load_state_dict(
            loader.state_dict()
        )


def test_ranks_in_a_group_agree(db):
    """They are seeded differently, and make their loaders before there is a group."""
    db.create_graph("g", torch.randint(50, (2, 600)), num_nodes=50)
    script = """if True:
        import itertools, json, sys, torch, torch.distributed as dist, ladle
        rank = int(sys.argv[1])
        torch.manual_seed(rank)
        g = ladle.open("run.ladle").graph("g")
        loader, whole = (g.loader(None, [2], batch_size=4, shuffle=True, shard=s) for s in (1, 0))
        dist.init_process_group("gloo", "file://" + sys.argv[2], rank=rank, world_size=2)
        seen = [int(i) for b in itertools.islice(loader, 3) for i in b.input_id]
        print(json.dumps([seen, loader.state_dict(), len(whole)]))
        dist.barrier()
        """
    place = str(db._scope.address.path.with_name("ranks"))
    ranks = [
        subprocess.Popen([sys.executable, "-c", script, rank, place], stdout=subprocess.PIPE)
        for rank in "01"
    ]
    results = [json.loads(rank.communicate(timeout=300)[0].splitlines()[-1]) for rank in ranks]
    (first, state, length), (second, other, _) = results
    assert (state["seed"], length) == (other["seed"], 13)
    loader = db.graph("g").loader(None, [2], batch_size=4, shuffle=True)
    loader.load_state_dict(other)
    assert sorted(first + second + [i for b in loader for i in b.input_id]) == list(range(50))
    with pytest.raises(ValueError, match="seed all ranks alike"):
        loader.load_state_dict(other | {"agreed": False, "initial": 12345})


class Recorder(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.linear, self.seen, self.validated = torch.nn.Linear(2, 1), [], []

    def training_step(self, batch):
        self.seen += drawn([batch])
        return self.linear(batch.x).sum()

    def validation_step(self, batch):
        self.validated += batch.input_id.tolist()

    def predict_step(self, batch):
        return batch.input_id

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


def trainer(**more):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return pl.Trainer(**{"max_epochs": 3, "accelerator": "cpu", "devices": 1} | quiet | more)


@pytest.mark.parametrize("when", [{"every_n_train_steps": 5}, {"every_n_epochs": 1}])
def test_lightning_resumes_exactly(make, tmp_path, when):
    def fit(**more):
        pl.seed_everything(3)
        model = Recorder()
        saver = pl.callbacks.ModelCheckpoint(
            tmp_path, "{step}", save_top_k=-1 if not more else 0, **when
        )
        trainer(callbacks=[saver]).fit(model, make(batch_size=5), make(shuffle=False), **more)
        return model

    whole = fit()
    assert seeds(whole.seen) == sorted([*range(50)] * 3) and whole.seen[:10] != whole.seen[10:20]
    assert whole.validated[-50:] == list(range(50))
    for step in (5, 10, 15) if "every_n_train_steps" in when else (10, 20):
        assert fit(ckpt_path=tmp_path / f"step={step}.ckpt").seen == whole.seen[step:]


@pytest.mark.parametrize("counts", [(1, 2), (2, 1)])
def test_resuming_with_or_without_the_sampler_that_lightning_adds(make, counts):
    def loaders(ranks):
        samplers = [DistributedSampler(range(50), ranks, rank) for rank in range(ranks)]
        return [make()] if ranks == 1 else [make(shuffle=False, sampler=one) for one in samplers]

    before, after = map(loaders, counts)
    done = [drawn(itertools.islice(loader, 2)) for loader in before]
    for loader in after:
        loader.load_state_dict(before[0].state_dict())
    assert seeds(*done, *map(drawn, after)) == list(range(50))


def test_a_trainer_that_would_cut_a_resumed_epoch_short_is_stopped(make, tmp_path):
    saver = pl.callbacks.ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=4)
    trainer(max_steps=4, callbacks=[saver]).fit(Recorder(), make(seed=1))
    with pytest.raises(ValueError, match="leave seeds out"):
        trainer().fit(Recorder(), make(rank=0, world_size=2), ckpt_path=tmp_path / "step=4.ckpt")


def test_lightnings_data_modules(data):
    how = {"num_neighbors": [2], "batch_size": 64, "eval_loader_kwargs": {"num_neighbors": [0]}}
    links = pyg.LightningLinkData(
        data,
        data.edge_index[:, :99],
        input_val_edges=data.edge_index[:, :7],
        neg_sampling="binary",
        **how,
    )
    trainer(max_epochs=1, enable_checkpointing=False).fit(model := Recorder(), links)
    assert (seeds(model.seen), model.validated[-7:]) == (list(range(99)), list(range(7)))
    nodes = pyg.LightningNodeData(
        data, torch.arange(9), input_pred_nodes=torch.arange(50) > 45, **how
    )
    assert torch.cat(trainer().predict(model, nodes)).tolist() == [46, 47, 48, 49]
    assert (
        next(iter(nodes.predict_dataloader())).num_edges
        == 0
        < next(iter(nodes.train_dataloader())).num_edges
    )
