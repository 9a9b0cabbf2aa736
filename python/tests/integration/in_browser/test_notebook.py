"""The views of a notebook, as a browser renders them."""

import os
from pathlib import Path

import numpy as np

THEMES = {"light": ("#fff", "#212121"), "dark": ("#111", "#eee"), "bare": ("#fff", "#000")}


def things(db, root, hostile):
    rng = np.random.default_rng(0)
    users, items = [hostile, *(f"user{i}" for i in range(29))], [f"item{i}" for i in range(20)]
    buys = rng.choice(users, 150).tolist(), rng.choice(items, 150).tolist()
    follows = rng.choice(users, 60).tolist(), rng.choice(users, 60).tolist()
    edges = {("user", "<b>buys</b>", "item"): buys, ("user", "follows", "user"): follows}
    shop = db.create_graph("shop", edges)
    ring = db.create_graph("ring", [[0, 1, 2, 3, 0, 1], [1, 2, 3, 0, 0, 0]])

    db.put_tensors("model", {hostile: np.ones((64, 32), np.float32), "bias": np.ones(64)})
    fields = {"obs": ("float32", (17,)), "action": ("int64", ()), hostile: ("bool", ())}
    buffer = db.create_replay("buffer", 1000, fields)
    buffer.add({"obs": rng.normal(size=(620, 17)), "action": range(620), hostile: [True] * 620})

    sentence = f"Send $5 from New York to Ada Lovelace by Friday, or $6. {hostile}"
    spans = [[13, 21, "PLACE"], [25, 37, hostile], [41, 47, "DATE"]]
    records = [{"id": name, "text": sentence, "spans": spans} for name in (hostile, "b")]
    text = db.create_text("notes", records, root / "examples/tokenizer.json")
    text.store_predictions("p", records[0] | {"spans": [[13, 16, "PLACE"], [41, 47, "DATE"]]})

    losses = np.exp(-np.arange(5000) / 900) + rng.random(5000) / 10
    state = db.create_dict("state", {hostile: hostile, "config": {"lr": 3e-4, "layers": [64, 64]}})
    for step in range(10):
        state.update(best=1 - 0.7**step, step=step * 100)
    return [
        shop,
        shop.sample({"item": ["item0", "item1"]}, [4, 2], seed=1),
        ring.sample([0], [-1, -1], seed=1, subgraph="induced"),
        db.create_tensor(hostile, rng.normal(size=(1000, 64)).astype(np.float32)),
        db["model"],
        buffer,
        buffer.sample(32, seed=1),
        text,
        text.document(0, predictions="p"),
        db.create_list("losses", losses),
        db.create_list("log", [{"loss": x, hostile: i} for i, x in enumerate(losses[::50])]),
        state,
        db.at(2),
        db,
    ]


def test_every_view_renders(browser, db, root, hostile):
    views = "".join(f"<div>{thing._repr_html_()}</div>" for thing in things(db, root, hostile))
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, faults = context.new_page(), []
        for event in "pageerror", "dialog", "request":
            page.on(event, faults.append)
        page.on("console", lambda message: faults.append(message.text))
        for theme, (background, colour) in THEMES.items():
            style = f"background:{background};color:{colour};font-family:sans-serif;columns:2"
            rule = "body > div {break-inside:avoid;padding:5px 0}"
            page.set_content(f'<!doctype html><style>{rule}</style><body style="{style}">{views}')
            if theme == "bare":
                page.evaluate("document.querySelectorAll('body *').forEach(e => e.style = '')")
            else:
                assert page.evaluate("document.documentElement.scrollWidth") <= 1280
            if folder := os.environ.get("LADLE_SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"notebook-{theme}.png"), full_page=True)

        cards = page.locator(".ladle").all_inner_texts()
        assert len(cards) == 14 and not any("Not shown" in card for card in cards)
        assert sum(hostile in card for card in cards) >= 8
        assert page.locator("img, script").count() == 0
        assert page.locator("mark", has_text="New York PLACE").count() == 3
        assert (
            page.locator(".ladle", has_text="4 nodes · 6 edges · seed").locator("circle").count()
            == 4
        )
        assert faults == []
