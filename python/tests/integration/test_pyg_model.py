"""Random data, histories and options, against lists in memory."""

import random
from dataclasses import dataclass

import pytest
import torch
import torch_geometric.transforms as T
from torch_geometric.data import Data, HeteroData

from ladle.pyg import LinkNeighborLoader, NeighborLoader, append_data, get_data, put_data

KINDS = "stored", "undirected", "to_undirected", "reversed", "shuffled reverse"


@dataclass(frozen=True)
class Edge:
    id: int  # which is also its attribute `tag`
    src: int
    dst: int
    time: int
    weight: float

    def reversed(self):
        return Edge(self.id, self.dst, self.src, self.time, self.weight)


class Model:
    """A relation from the type a to the type b, which are one type unless it has a reverse."""

    def __init__(self, db, rng, kind):
        self.db, self.rng, self.kind = db, rng, kind
        self.hetero = kind in KINDS[2:]
        self.forward = ("a", "to", "b") if self.hetero else None
        self.back = (
            ("b", "rev_to" if kind == "to_undirected" else "back", "a") if self.hetero else None
        )
        self.nodes = dict.fromkeys("ab" if self.hetero else "a", 0)
        self.edges, self.ids = [], 0
        self.keyed = kind == "stored" and rng.random() < 0.5
        data = self.more(rng.randint(2, 6), rng.randint(3, 25))
        self.first_reverses = list(range(self.ids))  # in the order of their edge_index
        if kind in ("undirected", "reversed"):
            self.import_graph(data)
            self.data = get_data(db, "g")
            return
        if kind == "to_undirected":
            data = T.ToUndirected()(data)
        elif kind == "shuffled reverse":
            rng.shuffle(order := self.first_reverses)
            data[self.back].update({k: v[..., order] for k, v in data[self.forward].items()})
            data[self.back].edge_index = data[self.back].edge_index.flip(0)
        keys = data._store.pop("key") if self.keyed else None
        self.data = put_data(db, "g", data, keys=keys, by={"tag": "edge"})

    def import_graph(self, data):
        store, prefix = (data[self.forward], "g/a:to:b") if self.hetero else (data, "g")
        how = {"type": self.forward, "reverse": "back"} if self.hetero else {"undirected": True}
        counts = dict(self.nodes) if self.hetero else self.nodes["a"]
        values = {"time": store.edge_time, "weight": store.edge_weight}
        self.db.create_graph("g", store.edge_index, num_nodes=counts, **how, **values)
        self.db.create_tensor(prefix + "/tag", store.tag, by="edge")
        for name in self.nodes:
            self.db.create_tensor(f"g/{name}/x" if self.hetero else "g/x", self.of(data, name).x)

    def of(self, data, name):
        return data[name] if self.hetero else data

    def more(self, nodes, edges):
        """Add to the model, and return what was added."""
        data, rng = HeteroData() if self.hetero else Data(), self.rng
        for name, old in self.nodes.items():
            self.of(data, name).x = torch.arange(old, old + nodes)[:, None] * 10.0
            if self.keyed:
                data.key = [f"'{i}" for i in range(old, old + nodes)]
            self.nodes[name] += nodes
        count = self.nodes["a"]
        new = [
            Edge(
                i,
                rng.randrange(count),
                rng.randrange(count),
                rng.randrange(9),
                rng.randrange(3) / 2,
            )
            for i in range(self.ids, self.ids + edges)
        ]
        self.edges, self.ids = self.edges + new, self.ids + edges
        ends = torch.tensor([[e.src for e in new], [e.dst for e in new]], dtype=torch.long)
        self.of(data, self.forward).update(
            {"edge_index": ends, "tag": torch.tensor([e.id for e in new], dtype=torch.long)}
            | {"edge_time": torch.tensor([e.time for e in new], dtype=torch.long)}
            | {"edge_weight": torch.tensor([e.weight for e in new])}
        )
        return data

    def change(self):
        rng, choice = self.rng, self.rng.random()
        if choice < 0.45:
            append_data(self.db, "g", self.more(rng.randint(0, 2), rng.randint(0, 6)))
        elif choice < 0.9 and len(self.edges) > 2:
            # Of parallel edges that are alike, a reverse in another order may lose either one.
            alike = [(e.src, e.dst, e.time, e.weight) for e in self.edges]
            lone = [e for e, key in zip(self.edges, alike, strict=True) if alike.count(key) == 1]
            gone = rng.sample(lone, min(len(lone), rng.randint(1, 2)))
            self.db.graph("g").delete_edges(edge_ids=[e.id for e in gone], type=self.forward)
            self.edges = [e for e in self.edges if e not in gone]
        else:
            self.db.compact()

    def listed(self):
        """Return each relation's edges in the order of its edge_index."""
        if self.kind == "undirected":
            return {None: self.edges + [e.reversed() for e in self.edges if e.src != e.dst]}
        if not self.hetero:
            return {None: self.edges}
        places = {edge: i for i, edge in enumerate(self.first_reverses)}
        back = sorted(self.edges, key=lambda e: places.get(e.id, e.id))
        return {self.forward: self.edges, self.back: [e.reversed() for e in back]}

    def ends(self, relation):
        return (relation[0], relation[2]) if relation else ("a", "a")

    def read(self, data, relation, numbers=None):
        store = self.of(data, relation)
        ends = store.edge_index
        if numbers:
            ends = [numbers[name][end] for name, end in zip(self.ends(relation), ends, strict=True)]
        columns = store.tag, *ends, store.edge_time, store.edge_weight
        return [Edge(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def check_data(model):
    for data in model.data, get_data(model.db, "g").to_data():
        for relation, edges in model.listed().items():
            assert model.read(data, relation) == edges
            assert model.of(data, relation).num_edges == len(edges)
        for name, count in model.nodes.items():
            assert model.of(data, name).x.flatten().tolist() == [10 * i for i in range(count)]


def random_options(model, links):
    rng, options = model.rng, {}
    if rng.random() < 0.5:
        options |= {"time_attr": "edge_time", "before": rng.random() < 0.5}
        options["window"] = rng.choice([None, 2])
    elif rng.random() < 0.4:
        options["weight_attr"] = "edge_weight"
    if rng.random() < 0.3:
        options["transform_sampler_output"] = lambda output: output
    if links:
        options |= {"exclude_links": rng.random() < 0.5}
    return options | {"batch_size": rng.randint(1, 9), "shuffle": True, "seed": rng.randrange(99)}


def check_batch(model, batch, seeds, fanout, options, excluded):
    """`seeds` has the type, the place in the batch and the time of each."""
    numbers = {name: model.of(batch, name).n_id for name in model.nodes}
    for name, nodes in numbers.items():
        assert model.of(batch, name).x.flatten().equal(nodes * 10.0)
    assert batch.version == model.db.version
    assert not model.keyed or batch.key == [f"'{i}" for i in numbers["a"].tolist()]
    for relation, edges in model.listed().items():
        store, got = model.of(batch, relation), model.read(batch, relation, numbers)
        assert got == [edges[i] for i in store.e_id.tolist()]
        own = [(place, time) for name, place, time in seeds if name == model.ends(relation)[1]]
        assert set(store.edge_index[1].tolist()) <= {place for place, _ in own}
        for place, time in own:
            want = [e for e in edges if e.dst == numbers[model.ends(relation)[1]][place]]
            want = [e for e in want if (relation, e.src, e.dst) not in excluded]
            if "time_attr" in options:
                oldest = time - (options["window"] or 99)
                want = [e for e in want if oldest <= e.time <= time - options["before"]]
            if "weight_attr" in options:
                want = [e for e in want if e.weight]
            drawn = [e for e, to in zip(got, store.edge_index[1], strict=True) if to == place]
            assert set(drawn) <= set(want) and len(set(drawn)) == len(drawn)
            assert len(drawn) == (len(want) if fanout < 0 else min(fanout, len(want)))


def check_node_loader(model):
    rng, options = model.rng, random_options(model, links=False)
    name, fanout = rng.choice([*model.nodes]), rng.choice([-1, 1, 2])
    nodes = rng.sample(range(model.nodes[name]), rng.randint(1, model.nodes[name]))
    times = [rng.randrange(10) for _ in nodes]
    given = [f"'{i}" for i in nodes] if model.keyed else nodes
    inputs = (name, given) if model.hetero else given, times if "time_attr" in options else None
    seen = []
    for batch in NeighborLoader(model.data, [fanout], *inputs, **options):
        places = model.of(batch, name).input_id.tolist()
        assert model.of(batch, name).n_id[: len(places)].tolist() == [nodes[i] for i in places]
        seeds = [(name, i, times[place]) for i, place in enumerate(places)]
        check_batch(model, batch, seeds, fanout, options, set())
        seen += places
    assert sorted(seen) == list(range(len(nodes)))


def check_link_loader(model):
    options, fanout = random_options(model, links=True), model.rng.choice([-1, 2])
    relation, edges = model.rng.choice([*model.listed().items()])
    opposite = model.back if relation == model.forward else model.forward
    times = model.of(model.data, relation).edge_time if "time_attr" in options else None
    seen = []
    for batch in LinkNeighborLoader(model.data, [fanout], relation, None, times, **options):
        store, seeds = model.of(batch, relation), []
        links = [edges[i] for i in store.input_id.tolist()]
        for name, places, end in zip(
            model.ends(relation), store.edge_label_index, ("src", "dst"), strict=True
        ):
            assert model.of(batch, name).n_id[places].tolist() == [getattr(e, end) for e in links]
            seeds += [
                (name, place, e.time) for place, e in zip(places.tolist(), links, strict=True)
            ]
        excluded = {(relation, e.src, e.dst) for e in links} | {
            (opposite, e.dst, e.src) for e in links
        }
        check_batch(
            model, batch, seeds, fanout, options, excluded if options["exclude_links"] else ()
        )
        seen += store.input_id.tolist()
    assert sorted(seen) == list(range(len(edges)))


@pytest.mark.parametrize("seed", range(20))
def test_against_a_model(db, seed):
    model = Model(db, random.Random(seed), KINDS[seed % len(KINDS)])
    for _ in range(6):
        check_data(model)
        check_node_loader(model)
        check_link_loader(model)
        model.change()


def test_true_negatives(db):
    adjacent = torch.rand(12, 12, generator=torch.Generator().manual_seed(0)) < 0.5
    stored = put_data(db, "g", Data(edge_index=adjacent.nonzero().T, num_nodes=12))
    for checked in False, True:
        options = {"neg_sampling_ratio": 2, "true_negatives": checked, "seed": 0}
        (b,) = LinkNeighborLoader(stored, [1], batch_size=200, **options)
        src, dst = b.n_id[b.edge_label_index[:, b.edge_label == 0]]
        assert adjacent[src, dst].any() != checked
