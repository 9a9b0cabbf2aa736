"""The scripts of examples/pyg, and their PyG form, with another import and data line."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

# This comes first in each script. It writes down the seeds of each rank's batches.
WATCH = """
import json, torch, torch_geometric.loader, torch_geometric.sampler as samplers

def seeds_of(batch):
    store = next(store for store in batch.stores if "input_id" in store)
    if "batch_size" in store:
        return store.n_id[: store.batch_size].tolist()
    ends = zip(store._key[::2], store.edge_label_index[:, : len(store.input_id)])
    return torch.stack([batch[kind].n_id[end] for kind, end in ends], 1).tolist()

def watch(kind):
    def watched(loader, iterate=kind.__iter__):
        def record(batches):
            rank = torch.distributed.get_rank() if torch.distributed.is_initialized() else 0
            for i, batch in enumerate(batches):
                with open(f"rank-{rank}.jsonl", "a") as file:
                    print(json.dumps([i, seeds_of(batch)]), file=file)
                yield batch
        return record(iterate(loader))
    kind.__iter__ = watched
"""
WATCH_LADLE = """
import ladle.pyg
watch(ladle.pyg.NeighborLoader), watch(ladle.pyg.LinkNeighborLoader)
"""
# PyG's loaders choose the seeds. Its compiled sampler is not installed, so they get no neighbours.
WATCH_PYG = """
def no_neighbours(self, seed, *args, **kwargs):
    none = torch.empty(0, dtype=torch.long)
    if not isinstance(seed, dict):
        return samplers.SamplerOutput(seed, none, none, none)
    by_type = dict.fromkeys(self.edge_types, none)
    return samplers.HeteroSamplerOutput(seed, by_type, by_type, by_type)

samplers.NeighborSampler._sample = no_neighbours
watch(torch_geometric.loader.NodeLoader), watch(torch_geometric.loader.LinkLoader)
"""


def pyg_form(script):
    module = "data.lightning" if "LightningNodeData" in script else "loader"
    imports = r"import ladle\nfrom ladle.pyg import (\w+), put_data\n"
    script, count = re.subn(imports, rf"from torch_geometric.{module} import \1\n", script)
    script, lines = re.subn(r'put_data\(ladle.open\("run.ladle"\), "\w+", (.*)\)', r"\1", script)
    assert (count, lines) == (1, 1) and "ladle" not in script
    return script


def run(folder, script, watch, examples):
    """Return the score, and for each rank the seeds of each batch of each epoch."""
    folder.mkdir()
    future = "from __future__ import annotations\n"
    (folder / "script.py").write_text(script.replace(future, future + WATCH + watch))
    env = os.environ | {
        "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{examples}",
        "OMP_NUM_THREADS": "1",
    }
    done = subprocess.run(
        [sys.executable, "script.py"],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    ranks = []
    for path in sorted(folder.glob("rank-*.jsonl")):
        ranks.append(epochs := [])
        for i, seeds in map(json.loads, path.read_text().splitlines()):
            epochs += [[]] * (i == 0)
            epochs[-1].append(seeds)
    return float(re.search(r"score (\S+)", done.stdout)[1]), ranks


@pytest.mark.parametrize(
    ("name", "ranks"),
    [("layerwise", 1), ("split_by_rank", 2), ("recommend", 1), ("with_lightning", 2)],
)
def test_each_rank_sees_pygs_seeds(root, tmp_path, name, ranks):
    examples = Path(root, "examples", "pyg")
    script = (examples / f"{name}.py").read_text()
    score, ours = run(tmp_path / "ladle", script, WATCH_LADLE, examples)
    _, theirs = run(tmp_path / "pyg", pyg_form(script), WATCH_PYG, examples)
    assert len(ours) == ranks and score > 0.75

    def unordered(ranks):
        return [
            [
                ([*map(len, epoch)], sorted(seed for batch in epoch for seed in batch))
                for epoch in rank
            ]
            for rank in ranks
        ]

    assert unordered(ours) == unordered(theirs)
    if name == "with_lightning":  # whose sampler decides the order too
        assert ours == theirs
