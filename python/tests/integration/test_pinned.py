"""pin_memory=True, against a stand-in for CUDA that notes each misuse."""

import ctypes
import gc
import os
import threading
from pathlib import Path

import pytest
import torch
from tensordict import TensorDict
from torch_geometric.data import Data

import ladle
from ladle import pyg
from ladle._transport import process, regions
from ladle.torchrl import PrioritizedReplayBuffer

pytestmark = pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="it needs Linux")

NODES, WIDTH = 4000, 1024


def shared_at(address):
    """Report whether an address lies in a shared mapping of a region."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, access = line.split()[:2]
        start, end = (int(word, 16) for word in span.split("-"))
        if start <= address < end:
            return access[3] == "s" and "ladle-reply" in line
    return False


class Cuda:
    """It has two devices, of which the trainer uses the second. A copy from registered memory reads
    that only when its device is waited for, which is as late as a real one may.
    """

    def __init__(self):
        self.process, self.thread = os.getpid(), threading.local()
        self.thread.device = 1
        self.contexts, self.ranges, self.queued, self.faults = {1}, {}, [], []
        self.registrations = self.waits = self.copied_bytes = 0
        self.room = 1 << 40
        self.allocated = []  # what pin_memory has returned

    def called(self, device=None):
        if os.getpid() != self.process:
            self.faults.append("CUDA was used in a forked child")
        self.contexts.add(getattr(self.thread, "device", 0) if device is None else device)

    def cudaHostRegister(self, address, size, flags):
        self.called()
        if address in self.ranges or flags != 1 or not shared_at(address + size - 1):
            self.faults.append("a registration is repeated, not portable or not of a region")
        if size > self.room:
            self.thread.error = "out of memory"
            return 2
        self.ranges[address] = size
        self.registrations += 1
        return 0

    def cudaHostUnregister(self, address):
        self.called(1)
        size = self.ranges.pop(address)
        if not shared_at(address):
            self.faults.append("a region was unmapped or replaced while it was registered")
        if any(address <= source < address + size for source, _ in self.queued):
            self.faults.append("a region was unregistered during a copy")
        return 0

    def synchronize(self, device):
        self.called(device)
        self.waits += 1
        if threading.current_thread() is not threading.main_thread():
            self.faults.append("another thread's wait may break a graph that is being captured")
        while device == 1 and self.queued:
            source, out = self.queued.pop()
            if shared_at(source):
                ctypes.memmove(out.data_ptr(), source, out.nbytes)

    def registered(self, tensor):
        start = tensor.untyped_storage().data_ptr()
        for address, size in list(self.ranges.items()):
            if address <= start < address + size:
                if start + tensor.untyped_storage().nbytes() > address + size:
                    self.faults.append("a tensor is half pinned")
                return True
        return False

    def is_pinned(self, tensor):
        return self.registered(tensor) or any(tensor is one for one in self.allocated)

    def pin_memory(self, tensor):
        if self.is_pinned(tensor):
            return tensor
        self.copied_bytes += tensor.nbytes
        self.allocated.append(copy := tensor.clone())
        return copy

    def upload(self, tensor):
        """Copy with non_blocking=True, which keeps no reference to the tensor."""
        if error := getattr(self.thread, "error", None):
            raise RuntimeError(error)
        if not self.registered(tensor):
            return tensor.clone()
        self.queued.append((tensor.data_ptr(), out := torch.zeros_like(tensor)))
        return out


@pytest.fixture
def cuda(monkeypatch):
    cuda = Cuda()
    calls = {
        "is_available": lambda: True,
        "is_current_stream_capturing": lambda: False,
        "device_count": lambda: 2,
        "current_device": lambda: getattr(cuda.thread, "device", 0),
        "set_device": lambda device: setattr(cuda.thread, "device", device),
        "cudart": lambda: cuda,
        "synchronize": cuda.synchronize,
    }
    for name, call in calls.items():
        monkeypatch.setattr(torch.cuda, name, call)
    in_use = cuda.contexts.__contains__
    monkeypatch.setattr(torch._C, "_cuda_hasPrimaryContext", in_use, raising=False)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: cuda.pin_memory(tensor))
    yield cuda
    for region in process.alive(regions._registered):
        region.at_exit()
    assert (cuda.faults, cuda.ranges, cuda.contexts) == ([], {}, {1})


def features(nodes):
    return nodes[:, None].float().expand(-1, WIDTH)


@pytest.fixture
def data(db):
    edges = torch.randint(NODES, (2, 10 * NODES), generator=torch.Generator().manual_seed(0))
    return pyg.put_data(db, "g", Data(x=features(torch.arange(NODES)).clone(), edge_index=edges))


def loader(data, **options):
    options = {"batch_size": 40, "seed": 0, "pin_memory": True} | options
    return pyg.NeighborLoader(data, [4], **options)


def train(cuda, batches):
    """Upload and drop each batch, and check at the end what the device has received."""
    uploads = []
    for batch in batches:
        assert cuda.is_pinned(batch.x)
        assert cuda.is_pinned(batch.edge_index)
        uploads.append((batch.n_id.clone(), cuda.upload(batch.x)))
    del batch
    cuda.synchronize(1)
    assert all(torch.equal(x, features(nodes)) for nodes, x in uploads)
    return len(uploads), sum(x.nbytes for _, x in uploads)


@pytest.mark.parametrize(
    "options", [{"workers": 0}, {"workers": 2}, {"transform_sampler_output": lambda out: out}]
)
def test_regions_are_registered_once_and_reused_after_their_copies(cuda, data, options):
    batches, size = train(cuda, loader(data, **options))
    assert cuda.copied_bytes < size / 20
    assert 0 < cuda.registrations <= batches / 3
    assert cuda.waits <= batches / 4 + 1


def test_a_registration_grows_with_any_reply(cuda, db, data):
    train(cuda, loader(data, input_nodes=torch.arange(480), workers=0))
    train(cuda, loader(data, batch_size=200, workers=0))
    regions.reclaim_pinned()
    # A plain read gets a registered region too, so its copies also take their time.
    x = db.as_torch().tensor("g/x")
    nodes = torch.arange(NODES)
    uploads = [(rows, cuda.upload(x[rows])) for rows in (nodes.roll(i) for i in range(8))]
    assert cuda.queued
    cuda.synchronize(1)
    assert all(torch.equal(x, features(rows)) for rows, x in uploads)


@pytest.mark.parametrize("room", [0, 2 << 20])
def test_a_batch_is_copied_if_its_region_is_refused(cuda, data, room):
    cuda.room = room
    train(cuda, loader(data, input_nodes=torch.arange(480), workers=0))
    _, size = train(cuda, loader(data, batch_size=400, workers=0))
    assert cuda.copied_bytes >= size


def test_a_region_is_unregistered_before_it_is_unmapped(cuda, tmp_path):
    with ladle.open(tmp_path / "own.ladle") as db:
        x = features(torch.arange(200)).clone()
        data = pyg.put_data(db, "g", Data(x=x, edge_index=torch.zeros(2, 1, dtype=torch.long)))
        (batch,) = loader(data, batch_size=200, workers=0)
    upload = cuda.upload(batch.x)
    assert cuda.queued
    del batch
    gc.collect()
    assert not cuda.ranges
    assert torch.equal(upload, x)


def test_a_fork_ends_the_registrations(cuda, data):
    batches = iter(loader(data, workers=0))
    held = [next(batches) for _ in range(3)][-1]
    upload = cuda.upload(held.x)
    if not (child := os.fork()):
        right = torch.equal(held.n_id, held.x[:, 0].long())
        del held, batches
        gc.collect()
        os._exit(0 if right and not cuda.faults else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert torch.equal(upload, features(held.n_id))
    # The batch now lies in private pages, which a device would not see.
    assert not cuda.is_pinned(held.x)
    cuda.copied_bytes = 0
    _, size = train(cuda, batches)
    assert cuda.copied_bytes < size / 20


def test_dropped_batches_leave_other_reads_their_shared_memory(cuda, db, data):
    batches = list(loader(data, workers=0))
    uploads = [(batch.n_id.clone(), cuda.upload(batch.x)) for batch in batches]
    del batches
    assert shared_at(db.as_torch().tensor("g/x")[torch.arange(500)].data_ptr())
    cuda.synchronize(1)
    assert all(torch.equal(x, features(nodes)) for nodes, x in uploads)


def test_a_replay_buffer_pins_its_samples(cuda, db):
    buffer = PrioritizedReplayBuffer(db, "buffer", 500, alpha=1, beta=1, pin_memory=True)
    buffer.extend(TensorDict({"obs": features(torch.arange(500)).clone()}, [500]))
    samples = (buffer.sample(100) for _ in range(30))
    uploads = [(sample["index"].clone(), cuda.upload(sample["obs"])) for sample in samples]
    assert cuda.queued
    cuda.synchronize(1)
    assert all(torch.equal(obs, features(ids)) for ids, obs in uploads)
    assert cuda.registrations <= 8
