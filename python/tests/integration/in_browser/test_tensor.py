import numpy as np
from playwright.sync_api import expect


def cells(main, section, row):
    panel = main.locator("section section").filter(
        has=main.page.locator(f"h2:text-is('{section}')")
    )
    return panel.locator("tbody tr").nth(row).locator("td")


def test_a_tensor_of_any_rank_is_paged_with_its_statistics(db, ui, hostile):
    x = np.arange(50 * 3 * 25, dtype=np.float32).reshape(50, 3, 25)
    x[21, 2, 10], x[22, 2, 10] = np.nan, np.inf
    db.create_tensor(hostile, x)
    main = ui.open("tensor", name=hostile, index1=2, column=10)
    main.get_by_role("link", name="Next").first.press("Enter")
    expect(cells(main, "Values", 1)).to_contain_text(["21", "NaN", "1636"])
    expect(cells(main, "Statistics", 1)).to_contain_text(["2, 10", "50", "1", "1", "0", "60"])
    ui.shot("tensor")

    db.create_tensor("long", np.zeros(5_000_000, np.int8))
    expect(ui.open("tensor", name="long")).to_contain_text("from a sample")
    tensors = {
        hostile: np.array([2**63 - 1, 2**63 - 2]),
        "step": np.array(7),
        "no": np.ones((0, 2)),
    }
    db.put_tensors("model", tensors)
    main = ui.open("group", name="model")
    main.get_by_role("link", name=hostile).click()
    expect(cells(main, "Statistics", 0)).to_contain_text([str(2**63 - 2), str(2**63 - 1)])
    expect(ui.open("group", name="model", key="step")).to_contain_text("Value7")
    expect(ui.open("group", name="model", key="no")).to_contain_text("no values")


def test_the_first_nan_is_a_link_and_the_mean_is_between_the_extremes(db, ui):
    x = np.ones((50, 3, 40), np.float32)
    x[37, 1, 33] = x[45, 0, 0] = np.nan
    db.create_tensor("x", x)
    main = ui.open("tensor", name="x")
    main.get_by_role("link", name="[37, 1, 33]").click()
    expect(cells(main, "Values", 0)).to_contain_text(["37", "NaN"])
    expect(cells(main, "Values", 0).nth(1)).to_be_in_viewport()
    ui.shot("tensor-nan")

    db.create_tensor("large", np.array([[123456789, 123456], [123456789, 123457]], np.float32))
    main = ui.open("tensor", name="large")
    expect(cells(main, "Statistics", 1).nth(6)).to_have_text("123456790")
    expect(cells(main, "Statistics", 2).nth(6)).to_have_text("123457")


def test_semantic_ids_show_their_keys_and_collisions(db, ui, hostile):
    keys = [hostile] + [f"item {i:03}" for i in range(299)]
    codes = np.random.default_rng(0).integers(0, 8, (300, 3))
    _, found = db.merge_tensor("codes", [(keys, codes)], sparse=True).dedup("ids")
    main = ui.open("tensor", name="ids")
    expect(cells(main, "Values", 0)).to_contain_text(["0", hostile])
    expect(main).to_contain_text(f"Colliding rows{found['colliding_rows']}")
    expect(main).to_contain_text(f"Groups{found['collision_groups']}")
    cells(main, "Collisions", 0).get_by_role("link").click()
    expect(main).to_contain_text(f"{found['largest_group']} rows")
    ui.shot("tensor-ids")
    main = ui.open("tensor", name="ids", find="item 100")
    expect(cells(main, "Values", 0)).to_contain_text(["101", "item 100"])
    main.get_by_role("link", name="Next").click()
    expect(cells(main, "Values", 0)).to_contain_text(["121", "item 120"])
