"""A cluster of two nodes, called "near" and "far" by their resources.

The far one has another host name and other sockets, so it finds no service of the driver's.
"""

import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

import ladle

from .site import loopback_only

HERE = Path(__file__).parent
SETTINGS = {
    "LADLE_TOKEN": "a-token-that-only-these-tests-know",
    "OMP_NUM_THREADS": "1",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    "RAY_memory_monitor_refresh_ms": "0",
}


@pytest.fixture(scope="package", autouse=True)
def cluster(environment):
    """Gives the folder of Ray's logs."""
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as temp,
        pytest.MonkeyPatch.context() as patch,
        socket.socket() as closed,
    ):
        # There is no dashboard, and Ray Train would ask whatever is at its usual port.
        closed.bind(("127.0.0.1", 0))
        patch.setenv("RAY_API_SERVER_ADDRESS", f"http://127.0.0.1:{closed.getsockname()[1]}")
        outside = Path(temp, "outside.log")
        outside.touch()
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        own = {"RAY_TMPDIR": temp, "TEST_OUTSIDE_LOG": str(outside)}
        for name, value in (loopback_only.ENVIRONMENT | SETTINGS | own).items():
            patch.setenv(name, value)
        patch.setenv("PYTHONPATH", str(HERE / "site"), prepend=os.pathsep)
        loopback_only.switch_off()

        import ray
        from ray.cluster_utils import Cluster

        nodes = Cluster(enable_token_auth=False)
        each = {"num_cpus": 2, "node_ip_address": "127.0.0.1", "dashboard_agent_listen_port": 0}
        try:
            nodes.add_node(resources={"near": 100}, include_dashboard=False, **each)
            with pytest.MonkeyPatch.context() as far:
                far.setenv("TEST_HOST", "127.0.0.1")
                far.setenv("LADLE_SOCKET_DIR", f"{temp}/far")
                nodes.add_node(resources={"far": 100}, **each)
            patch.setenv("RAY_ADDRESS", nodes.address)
            ray.init(address=nodes.address, _node_ip_address="127.0.0.1")
            yield Path(temp, "ray", "session_latest", "logs")
        finally:
            ray.shutdown()
            nodes.shutdown()
        assert outside.read_text() == ""


@pytest.fixture
def serve(tmp_path):
    """Serves a new file by TCP, with any more flags, and returns its address."""
    services = []

    def start(*flags):
        path = tmp_path / f"served-{len(services)}.ladle"
        command = [os.environ["LADLE_BINARY"], "serve", path, "--listen", "127.0.0.1:0", *flags]
        services.append(subprocess.Popen(command, stderr=subprocess.PIPE))
        return json.loads(services[-1].stderr.readline())["tcp"]

    yield start
    for service in services:
        service.terminate()
        service.communicate()


@pytest.fixture
def served(serve):
    """A database by TCP, which both nodes reach."""
    with ladle.connect(f"http://{serve()}") as db:
        yield db
        assert db.check()["problems"] == []
