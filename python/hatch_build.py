"""Builds the `ladle` command into the wheel."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The command is static, so it does not depend on Python or on a C library. Go 1.26 needs macOS 12.
PLATFORMS = {
    "linux amd64": "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    "linux arm64": "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    "darwin amd64": "macosx_12_0_x86_64",
    "darwin arm64": "macosx_12_0_arm64",
}


class GoBuild(BuildHookInterface):
    """GOOS and GOARCH choose another platform, and LADLE_BARE_BINARY a path for a bare copy."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if shutil.which("go") is None:
            raise SystemExit("building Ladle needs Go 1.26 or later on the PATH; a wheel does not")
        target = " ".join(
            subprocess.check_output(["go", "env", "GOOS", "GOARCH"], text=True).split()
        )
        if target not in PLATFORMS:
            raise SystemExit(f"Ladle is built for {', '.join(PLATFORMS)}, not for {target}")
        self.folder = tempfile.TemporaryDirectory()
        binary = f"{self.folder.name}/ladle"
        flags = (
            f"-s -w -X github.com/ladle/ladle/internal/ops.release={self.metadata.version}"
        )
        command = ["go", "build", "-trimpath", "-buildvcs=false", "-ldflags", flags, "-o", binary]
        env = os.environ | {"CGO_ENABLED": "0"}
        subprocess.run([*command, "./cmd/ladle"], cwd=self.root, env=env, check=True)
        if bare := os.environ.get("LADLE_BARE_BINARY"):
            shutil.copy(binary, bare)
        build_data["shared_scripts"] = {binary: "ladle"}
        build_data["pure_python"], build_data["tag"] = False, f"py3-none-{PLATFORMS[target]}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
