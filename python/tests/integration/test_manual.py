import re
import subprocess
import sys

import pytest


@pytest.mark.parametrize("page", ["python.md", "python-pyg.md"])
def test_the_examples_of_a_page_run_in_order(root, tmp_path, page):
    blocks = re.findall(r"```python\n(.*?)```", (root / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    (tmp_path / "examples").symlink_to(root / "examples")
    subprocess.run([sys.executable, "-c", "".join(blocks)], cwd=tmp_path, check=True, timeout=300)
