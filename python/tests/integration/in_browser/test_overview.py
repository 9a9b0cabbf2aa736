import numpy as np
from playwright.sync_api import expect


def test_the_overview_lists_the_objects_of_a_version(db, ui, hostile):
    expect(ui.open()).to_contain_text("no objects")
    db.create_tensor(hostile, np.zeros((1000, 64), np.float32))
    db.create_graph("follows", [[0, 1], [1, 2]])
    expect(ui.open().get_by_role("link")).to_contain_text([hostile, "follows"])
    ui.shot("overview")
    ui.page.get_by_label("Version").fill("1")
    ui.page.keyboard.press("Enter")
    expect(ui.settled()).not_to_contain_text("follows")
    expect(ui.open(at=99, fails=True)).to_contain_text("no version 99")


def test_a_panel_that_has_the_keyboard_catches_up_once_that_leaves(db, ui):
    db.create_tensor("first", np.zeros(1))
    main = ui.open()
    main.get_by_role("link", name="first").focus()
    db.create_tensor("second", np.zeros(1))
    expect(main.locator(".facts dd").nth(1)).to_have_text("2")
    expect(main.get_by_role("link")).to_have_text(["first"])
    ui.page.get_by_label("Name has").focus()
    expect(main.get_by_role("link")).to_have_text(["first", "second"])
