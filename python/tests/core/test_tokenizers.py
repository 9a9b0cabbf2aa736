import sys
import types
from pathlib import Path

import pytest

from ladle._tokenizers import json_of


@pytest.fixture
def asked(monkeypatch, tmp_path):
    """The names that reach transformers, in a folder that has models/bert."""
    names = []

    def from_pretrained(name, trust_remote_code):
        assert not trust_remote_code
        names.append(name)
        raise OSError("no such model")

    auto = types.SimpleNamespace(from_pretrained=from_pretrained)
    monkeypatch.setitem(sys.modules, "transformers", types.SimpleNamespace(AutoTokenizer=auto))
    monkeypatch.chdir(tmp_path)
    Path("models/bert").mkdir(parents=True)
    return names


@pytest.mark.parametrize(
    "path",
    [
        *("tokenzier.json", "out/tokenizer.json", "models/bret", "my-modle", "bert-tuned", "a/b/c"),
        *("./gpt2", "../Qwen", "/Qwen", "~/Qwen", "out/Qwen/", Path("Qwen/Qwen3-8B")),
    ],
)
def test_a_mistyped_path_is_not_looked_up(asked, path):
    with pytest.raises(FileNotFoundError, match="No such file or folder") as caught:
        json_of(path)
    assert (caught.value.filename, asked) == (str(path), [])


@pytest.mark.parametrize("name", ["Qwen/Qwen2.5-0.5B", "gpt2", "bert-base-cased", "t5-small"])
def test_a_name_is_looked_up(asked, name):
    with pytest.raises(ValueError, match=f"{name}: transformers cannot load.*no such model"):
        json_of(name)
    assert asked == [name]


def test_only_a_folder_with_a_config_needs_transformers(asked, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert json_of("models/bert") == Path("models/bert/tokenizer.json")
    Path("models/bert/tokenizer_config.json").write_text("{}")
    with pytest.raises(ImportError, match="needs transformers"):
        json_of("models/bert")


def test_something_else_is_refused():
    with pytest.raises(TypeError, match="not int"):
        json_of(3)
