"""Errors and notes name options as Python takes them."""

import re
from pathlib import Path

import pytest

import ladle
from ladle._keywords import options_in

RECORD = Path(__file__).with_name("interface.txt")
DATES = "a,b,t\n1,2,01/02/2024\n"


def test_every_mark_in_the_go_source_names_a_keyword(root):
    keywords = set(re.findall(r"\((?:\*\*)?(\w+)[=)]", RECORD.read_text()))
    found = {}
    for path in root.glob("[!.]*/**/*.go"):
        lines = () if path.name.endswith("_test.go") else path.read_text().splitlines()
        code = "\n".join(line for line in lines if not line.lstrip().startswith("//"))
        for mark in re.findall(r"‹\w+(?:=[^‹›]+)?›", code):
            found |= {keyword: path for keyword, _ in options_in(mark)}
    assert len(found) > 20
    assert {keyword: path for keyword, path in found.items() if keyword not in keywords} == {}


def test_an_error_carries_the_keyword_that_mends_it(db):
    Path("dates.csv").write_text(DATES)
    with pytest.raises(ladle.InvalidError, match='date_order="dmy" or date_order="mdy"') as caught:
        db.create_graph("g", "dates.csv", time="t")
    assert caught.value.options == (("date_order", "dmy"), ("date_order", "mdy"))
    with pytest.warns(ladle.Note, match=r"src= and dst="):
        db.create_graph("g", "dates.csv", time="t", **dict(caught.value.options[:1]))

    with pytest.raises(ladle.ExistsError, match=r"append\(\) adds to it") as caught:
        db.create_graph("g", [[0], [1]])
    assert ("overwrite", True) in caught.value.options


def test_the_users_own_text_is_left_alone(db):
    Path("my ‹src›.csv").write_text(DATES)
    with pytest.raises(ladle.InvalidError, match=r"my ‹src›\.csv") as caught:
        db.create_graph("g", "my ‹src›.csv", time="t")
    assert {keyword for keyword, _ in caught.value.options} == {"date_order"}

    graph = db.create_graph("g", (["a"], ["b"]))
    with pytest.raises(ladle.NotFoundError, match="‹ids=key›") as caught:
        graph.sample(["‹ids=key›"], [1])
    assert caught.value.options == ()


def test_the_command_shows_flags(cli):
    Path("‹src›.csv").write_text(DATES)
    message = cli("graph import f g ‹src›.csv --time t", fails=True)
    assert "‹src›.csv" in message
    assert "--date-order dmy or --date-order mdy" in message
    reply = cli("graph import f g ‹src›.csv --time t --date-order dmy")
    assert "--src and --dst" in " ".join(reply["notes"])
