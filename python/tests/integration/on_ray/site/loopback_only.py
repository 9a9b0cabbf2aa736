"""Keeps Ray on loopback. By default it asks the clouds' metadata addresses, reports its usage,
and finds its own address by a socket towards a public resolver."""

import importlib.util
import ipaddress
import os
import socket
import sys

ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # which on any system makes its address 127.0.0.1
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_USAGE_DISABLED": "1",  # or it would query a Prometheus that is not ours
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}

_OWN_ADDRESS = {"node_ip_address_from_perspective": lambda address=None: "127.0.0.1"}
# Of the accelerators, only the TPU asks for metadata.
_REPLACEMENTS = {
    "ray._common.network_utils": _OWN_ADDRESS,
    "ray._common.tls_utils": _OWN_ADDRESS,
    "ray._common.usage.usage_lib": {
        "get_cloud_from_metadata_requests": lambda: "unknown",
        # With usage stats switched off, Ray still reports that they are.
        "UsageReportClient.report_usage_data": lambda self, url, data: None,
    },
    "ray._private.accelerators.tpu": {"_get_tpu_metadata": lambda key: None},
    "ray._private.ray_constants": {"ENABLE_RAY_CLUSTER": False},
    "ray._private.services": _OWN_ADDRESS,
}


def _replace_in(module):
    for path, value in _REPLACEMENTS[module.__name__].items():
        kind, _, name = path.rpartition(".")
        owner = getattr(module, kind) if kind else module
        assert hasattr(owner, name), f"{module.__name__} has lost {path}; read Ray's source again"
        setattr(owner, name, value)


class _Finder:
    """Changes each of those modules as soon as it has been imported."""

    def __init__(self):
        self._finding = set()

    def find_spec(self, name, path=None, target=None):
        if name not in _REPLACEMENTS or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        execute = spec.loader.exec_module

        def execute_and_replace(module):
            execute(module)
            _replace_in(module)

        spec.loader.exec_module = execute_and_replace
        return spec


def switch_off():
    """Changes Ray in this process, whether or not it has been imported yet."""
    sys.meta_path.insert(0, _Finder())
    for name in _REPLACEMENTS.keys() & sys.modules.keys():
        _replace_in(sys.modules[name])


def _is_here(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in (None, "", "localhost", os.uname().nodename)
    return address.is_loopback or address.is_unspecified


def refuse_the_rest(log):
    """Stops Python from reaching any other host, and notes each attempt in a file."""

    def audit(event, args):
        if event in ("socket.connect", "socket.sendto") and args[0].family != socket.AF_UNIX:
            host = args[1][0]
        elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
            host = args[0]
        else:
            return
        if not _is_here(host):
            with log.open("a") as file:
                print(event, host, sys.argv[0], file=file)
            raise PermissionError(f"the tests do not reach {host}")

    sys.addaudithook(audit)
