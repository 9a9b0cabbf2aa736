import os
import subprocess

import numpy as np
from playwright.sync_api import expect

PIXEL = "(c, [x, y]) => [...c.getContext('2d').getImageData(x, y, 1, 1).data].slice(0, 3)"


def fact(main, label):
    return main.locator(f".facts dt:text-is('{label}') + dd")


def test_an_episode_is_stepped_through_apart_from_other_environments(db, ui, hostile):
    fields = {"obs": ("uint8", (4, 84, 84)), "env": "int64", hostile: "float32", "done": "bool"}
    buf = db.create_replay(hostile, 40, fields, stream="env", terminated="done", reward=hostile)
    expect(ui.open("replay", name=hostile)).to_contain_text("no rows yet")

    def add(step):
        obs = np.full((2, 4, 84, 84), 40, np.uint8)
        for k in range(4):
            obs[:, k, 3 * step + 4 * k :, 30:38][:, :8] = 200 + step
        rows = {"obs": obs, "env": [0, 1], hostile: [1.0, step], "done": [False, step == 4]}
        return buf.add(rows)

    for step in range(10):
        add(step)
    main = ui.page.locator("main")
    expect(fact(main, "Rows")).to_have_text("20 of 40")
    buf.update_priorities([5, 6, 7], [9.0, 3.0, 0.2])
    main = ui.open("replay", name=hostile)
    expect(main.get_by_role("row").filter(has_text="1 to 9").get_by_role("cell")).to_have_text(
        ["1 to 9", "1", "5", "10", "terminated"]
    )
    ui.shot("replay")

    main.get_by_role("link", name="5", exact=True).click()
    expect(fact(main, "Step")).to_have_text("3 of 5")
    assert ui.page.evaluate("scrollY") == 0
    main.get_by_role("slider").press("ArrowRight")
    expect(fact(main, "Id")).to_have_text("7")
    assert ui.page.url.endswith("&id=7")
    frames = main.locator(".row-values canvas")
    expect(frames).to_have_count(4)
    assert [frames.nth(k).evaluate(PIXEL, [30, 21]) for k in (0, 3)] == [[40] * 3, [203] * 3]
    ui.shot("replay-step")
    expect(ui.open("replay", name=hostile, id=99)).to_contain_text("no row with the id 99")


def test_pictures_follow_the_shape_and_old_states_expire(db, ui):
    rgb = np.zeros((20, 30, 3), np.uint8)
    rgb[2, 5] = 10, 20, 30
    first = rgb.transpose(2, 0, 1)
    row = {"last": rgb, "first": first, "stack": np.stack([0 * rgb, rgb]), "grey": first[2] / 30}
    row["grey"][0, 0] = np.nan
    fields = {name: (str(a.dtype), a.shape) for name, a in row.items()}
    buf = db.create_replay("images", 2, fields)
    buf.add(row)
    frames = ui.open("replay", name="images", id=0).locator(".row-values canvas")
    colour = [10, 20, 30]
    found = [frame.evaluate(PIXEL, [5, 2]) for frame in frames.all()]
    assert found == [colour, colour, [0] * 3, colour, [255] * 3]
    assert frames.last.evaluate(PIXEL, [0, 0]) == [255, 0, 255]
    ui.page.get_by_label("Pictures").select_option("grey")
    expect(frames).to_have_count(13)

    buf.add(row)
    subprocess.run([os.environ["LADLE_BINARY"], "expire", "run.ladle", "images"], check=True)
    expect(ui.open("replay", name="images", at=2)).to_contain_text("no longer kept")


def test_rollouts_show_their_text(db, ui, hostile):
    fields = {"__proto__": "str", "answer": "str", "tokens": ("int64", (None,)), "score": "float32"}
    buf = db.create_replay("rollouts", 8, fields, later=["score"])
    answers = ["é" * 99, f"It is 4 🎉\n{hostile}"]
    tokens = [list(range(2000)), [2**60 + 1, 5]]
    buf.add({"__proto__": ["What is 2 + 2?"] * 2, "answer": answers, "tokens": tokens})
    main = ui.open("replay", name="rollouts")
    expect(main).to_contain_text("é" * 40 + "…0 1 2 3 … (2,000)not filled in")
    ui.shot("rollouts")
    main = ui.open("replay", name="rollouts", id=0)
    expect(main).to_contain_text("first 1,024 of 2,000 values")
    main.get_by_role("button", name="Next").click()
    expect(main.locator(".row-values dd")).to_have_text(
        ["What is 2 + 2?", answers[1], f"{2**60 + 1} 5", "not filled in"]
    )
    ui.shot("rollouts-row")
