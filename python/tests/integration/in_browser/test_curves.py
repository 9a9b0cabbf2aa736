import json
import math

import numpy as np
from playwright.sync_api import expect

import ladle


def loss(*names):
    return [json.dumps([name, "loss"]) for name in names]


def is_ranged(response):
    return response.url.endswith("list/curves") and "from" in response.request.post_data_json


def test_a_zoom_is_read_again_and_is_in_the_address(db, ui, hostile):
    items = [{"step": 2 * i, "loss": math.sin(i / 3)} for i in range(12_000)]
    items[100]["loss"] = items[9000]["loss"] = math.nan
    db.create_list(hostile, items)
    main = ui.open("curves", curve=loss(hostile), last=10_000)
    expect(main).to_contain_text(
        "1 value of NaN or infinity in items 2,000 to 11,999, the first at step 18,000"
    )
    expect(main).to_contain_text("so spikes stay")
    main.get_by_label("From", exact=True).fill("17900")
    main.get_by_label("To", exact=True).fill("18300")
    with ui.page.expect_response(is_ranged) as read:
        ui.page.keyboard.press("Enter")
    assert read.value.json()["curves"][0]["x"] == [x for x in range(17900, 18301, 2) if x != 18000]
    expect(ui.settled()).to_contain_text("where step is from 17,900 to 18,300")
    expect(main).not_to_contain_text("so spikes stay")
    ui.shot("curves-zoom")

    main = ui.open("list", name=hostile)
    box = main.locator(".u-over").bounding_box()
    ui.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    ui.page.mouse.down()
    ui.page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] + 50, steps=3)
    with ui.page.expect_response(is_ranged) as read:
        ui.page.mouse.up()
    asked = read.value.request.post_data_json
    assert abs(asked["from"] - 12_000) < 200
    assert f"from={asked['from']}&to={asked['to']}" in ui.page.url
    ui.settled().locator(".u-over").dblclick()
    expect(main.get_by_label("From", exact=True)).to_have_value("")
    main = ui.open("curves", curve=loss(hostile), x="index", to=-1)
    expect(main).to_contain_text(
        "no numbers to draw in items 0 to 11,999 where index is at most -1"
    )
    expect(ui.open("list", fails=True, name=hostile, to="x")).to_contain_text("must be numbers")


def test_a_step_is_the_x_unless_it_would_mislead(db, ui):
    others = {f"norm{i}": i for i in range(7)}
    db.create_list("a", [{"step": 10 * i, **others, "loss": 1 / (1 + i)} for i in range(50)])
    db.create_list("b", [{"global_step": 100 * i, "loss": 1 / (1 + i)} for i in range(5)])
    main = ui.open("list", name="a")
    expect(main.locator("figcaption a")).to_have_text(["loss", *list(others)[:5]])
    ui.shot("curves-list")
    main.get_by_role("link", name="Use the index").click()
    expect(main.locator(".u-legend").first).to_contain_text("index")
    main = ui.open("curves", curve=loss("a", "b"))
    expect(main.locator(".u-legend")).to_contain_text("step or global_step")
    db.list("b").append({"loss": 0.1})
    expect(main).to_contain_text("the index, because some items with loss have no global_step")
    expect(main.locator(".u-legend")).to_contain_text("b: loss (by index)")
    main = ui.open("curves", curve=loss("a"), x="stpe")
    expect(main).to_contain_text("against stpe: it has no number of that name in items 0 to 49")

    main = ui.open("curves", curve=loss("a"), x="step")
    db.list("a").extend({"step": 10 * i, "loss": 1.0} for i in range(20))
    expect(main).to_contain_text("against the index, because step goes back at item 50")
    expect(main.locator(".u-legend")).to_contain_text("index")
    expect(ui.open("list", name="a")).to_contain_text("step goes back at item 50")


def test_a_checkpoints_plain_values_come_first(db, ui):
    model = {f"layer{i}": np.zeros(3) for i in range(30)}
    optimizer = {"state": {i: {"step": 7} for i in range(30)}}
    ladle.Checkpoint(db, model=model, optimizer=optimizer, progress={"step": 7}).save()
    rows = ui.open("dict", name="checkpoint").locator("tbody tr")
    expect(rows.first).to_contain_text("progress.step")
    expect(rows.nth(1)).to_contain_text("optimizer.state[0].step")
