import json
import math
import random

import numpy as np
from playwright.sync_api import expect

import ladle

# Gives how far up the chart the first curve's blue reaches, from 0 to 1.
REACH = """canvas => {
    const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const first = data.findIndex((red, i) => i % 4 == 0 && data[i + 3] > 99 && data[i + 2] > red + 99);
    return first < 0 ? 0 : 1 - first / 4 / width / height;
}"""  # noqa: E501


def row(main, text):
    return main.locator(".scroll").get_by_role("row").filter(has_text=text).first


def test_the_history_is_paged_filtered_and_compared(db, ui, hostile):
    expect(ui.open("history")).to_contain_text("no commits")
    db.create_dict(hostile, {hostile: 1, "lr": 0.1})
    db.tag(hostile)
    for step in range(55):
        with db.transaction(f"step {step}") as tx:
            tx.list("loss").append(step)
    with db.transaction(hostile) as tx:
        tx.dict(hostile)[hostile] = 2
    main = ui.open("history")
    expect(row(main, hostile)).to_contain_text("57")
    row(main, hostile).get_by_role("link", name="Pick").click()
    expect(main).to_contain_text("Version 57 is picked")
    ui.settled().get_by_role("link", name="Older").click()
    expect(row(main, "created")).to_contain_text("step 0")
    ui.shot("history")
    row(main, hostile).get_by_role("link", name="With 57").click()
    expect(main).to_contain_text(f"~ {json.dumps(hostile)}: 1 -> 2")
    expect(main).to_contain_text("55 items")
    expect(ui.open("history", object=hostile).get_by_role("row")).to_have_count(3)
    expect(ui.open("history", at=3).get_by_role("row")).to_have_count(4)
    ui.open("history", show="tags").get_by_role("link", name=hostile).click()
    expect(ui.page.get_by_label("Version")).to_have_value(hostile)
    expect(ui.open("diff", fails=True, to=99)).to_contain_text("no version 99")


def test_a_checkpoint_shows_its_values(db, ui, hostile):
    progress = {"step": 100, "best": np.float32(0.5), hostile: "a"}
    optimizer = {"state": {0: {"mean": np.zeros(3 << 20, np.float32)}}}
    optimizer["param_groups"] = [{"lr": 0.1, "betas": (0.9, 0.999)}]
    generators = {"own": random.Random(1), "noise": np.random.default_rng(1)}
    saves = ladle.Checkpoint(db, progress=progress, optimizer=optimizer, **generators)
    before = saves.save("first")
    progress.update({"step": 200, "best": np.float32(0.25), hostile: "b"})
    optimizer["param_groups"][0]["lr"] = 0.01
    optimizer["state"][0]["mean"][5] = 1
    random.random(), generators["own"].random(), generators["noise"].random()
    after = saves.save(message="epoch 2")
    lines = db.diff(before, after)["changed"][0]["lines"]
    assert lines == [
        "~ progress.step: 100 -> 200",
        "~ progress.best: 0.5 -> 0.25",
        f'~ progress.{hostile}: "a" -> "b"',
        "~ optimizer.param_groups[0].lr: 0.1 -> 0.01",
        "~ own: changed (random state)",
        "~ noise: changed (random state)",
        "~ global-generators: changed (random state)",
        '~ about-this-save.name: "first" -> null',
    ]
    main = ui.open("history", show="checkpoints")
    expect(row(main, "epoch 2")).to_contain_text("saved checkpoint")
    row(main, "epoch 2").get_by_role("link", name="Diff").click()
    expect(row(main, "progress.step").get_by_role("cell")).to_contain_text(["step", "100", "200"])
    ui.shot("diff")
    main.get_by_role("link", name="Compare its content").click()
    expect(main).to_contain_text("state.0.mean: 1 row changed")
    main = ui.open("dict", name="checkpoint", at="first")
    expect(row(main, "optimizer.param_groups[0].lr")).to_contain_text("0.1")
    ui.shot("checkpoint")


def test_a_dict_says_who_wrote_each_value(db, ui, hostile):
    db.create_dict(hostile, {"__proto__": 2**63 + 1, "": 1.0, "lr": 0.1, hostile: hostile})
    for lr in 0.05, 0.01:
        with db.transaction(f"lower to {lr}") as tx:
            tx.dict(hostile)["lr"] = lr
    main = ui.open("dict", name=hostile)
    expect(row(main, "__proto__")).to_contain_text(str(2**63 + 1))
    expect(row(main, "lr")).to_contain_text("lower to 0.01")
    ui.shot("dict")
    main.get_by_role("row").get_by_role("link", name="lr", exact=True).click()
    expect(main).to_contain_text("Written in version 3")
    expect(main.locator("figcaption")).to_have_text("lr last 0.01")
    expect(row(ui.open("dict", name=hostile, at=2), "lr")).to_contain_text("lower to 0.05")


def test_curves_keep_spikes_and_follow_a_run(db, ui, hostile):
    noise = random.Random(0)
    items = [
        {"step": 10 * i, "loss": 2 / (1 + i / 2000) + noise.random() / 5, "eval": {"f1": i / 2e4}}
        for i in range(20_000)
    ]
    items[7777]["loss"], items[9000]["loss"] = 6.0, math.nan
    db.create_list("metrics", items)
    db.create_list(hostile, [3 / (1 + i / 900) for i in range(15_000)])
    main = ui.open("list", name="metrics", first=7775)
    expect(main).to_contain_text("infinity in items 0 to 19,999, the first at step 90,000")
    expect(row(main, "7,777")).to_contain_text('"loss":6.0')
    ui.shot("list")
    assert main.locator("canvas").first.evaluate(REACH) > 0.5
    with ui.page.expect_request(lambda r: r.url.endswith("list/curves")) as fetched:
        db.list("metrics").append({"step": 200_000, "loss": 0.125})
    assert fetched.value.post_data_json["first"] == 20_000
    expect(main).to_contain_text("loss last 0.125")
    db.list("metrics")[9000] = {"step": 90_000, "loss": 1.0}
    expect(main).not_to_contain_text("NaN or infinity")

    main = ui.open("curves", curve=json.dumps(["metrics", "loss"]))
    main.get_by_role("checkbox", name=hostile).click()
    expect(main.locator(".u-legend")).to_contain_text(hostile)
    expect(ui.settled()).to_contain_text("so spikes stay")
    ui.shot("curves")
    assert main.locator("canvas").evaluate(REACH) > 0.8  # only the spike is that high
    main = ui.open("curves", curve=json.dumps(["metrics", "loss"]), x="step", log=1, last=1000)
    expect(main).to_contain_text("It starts at item 19,001")
    expect(main.locator(".u-legend")).to_contain_text("step")
