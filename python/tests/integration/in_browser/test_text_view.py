from pathlib import Path

import pytest
from playwright.sync_api import expect

TOKENIZER = Path(__file__).parents[4] / "examples" / "tokenizer.json"
PARCEL = (
    "🎉👩‍🚀 Send the parcel from New York to help@example.org before Friday, or call the depot."
)


def record(name, text, *spans):
    found = [[text.index(quote), text.index(quote) + len(quote), kind] for quote, kind in spans]
    return {"id": name, "text": text, "spans": found}


@pytest.mark.filterwarnings("ignore:dropped 1 span")
def test_spans_are_marked_by_code_point_and_compared(db, ui, hostile):
    gold = [("New York", "PLACE"), ("help@example.org", hostile), ("Friday", "DATE")]
    records = [
        record(hostile, PARCEL, *gold),
        record("nested", f"{hostile} in New York", ("New York", "PLACE"), ("York", "__proto__")),
        record("depot", "The depot opens on Monday.", ("Monday", "DATE")),
    ]
    text = db.create_text(hostile, records, TOKENIZER, max_length=16, overlap=4)
    guess = record(hostile, PARCEL, ("York", "PLACE"), ("Friday", "DATE"))
    text.store_predictions(hostile, [guess, records[2]])

    main = ui.open("text", name=hostile)
    first = main.get_by_role("article").first
    expect(first.locator("mark")).to_have_text([quote for quote, _ in gold])
    main.get_by_label("Predictions").select_option(hostile)
    expect(first.locator(".class")).to_have_text(
        ["PLACE ✗ missed", f"{hostile} ✗ missed", "DATE ✓", "PLACE ✗ spurious", "DATE ✓"]
    )
    expect(main.get_by_role("row").filter(has_text="Overall")).to_contain_text("0.6670.5000.571")
    ui.shot("text")
    main.get_by_label("Show").select_option("disagreements")
    expect(main.get_by_role("article")).to_have_count(1)

    main.get_by_role("link", name="Document 0").click()
    expect(main.locator(".tokens .labelled").first).to_have_text("newB-PLACE")
    ui.shot("text-document")
    main.get_by_role("link", name="Last").click()
    expect(main.locator(".tokens")).to_contain_text("depotO.O[SEP]-100")
    expect(ui.open("text", name=hostile, id=hostile)).to_contain_text("Document 0")
    expect(ui.open("text", name=hostile, id="none", fails=True)).to_contain_text("no document")


def test_documents_are_searched_and_paged_both_ways(db, ui):
    records = [
        record(f"n{i}", f"Note {i} on Monday", *[("Monday", "DATE")] * (i % 2)) for i in range(30)
    ]
    records.append(record("long", "🎉 call " * 2000 + "İ (Reykjavík)", ("Reykjavík", "PLACE")))
    db.create_text("notes", records, TOKENIZER)

    main = ui.open("text", name="notes", **{"class": "DATE"})
    titles = main.locator("article header a")
    main.get_by_role("link", name="Next").click()
    expect(titles).to_have_text([f"Document {i}" for i in range(21, 30, 2)])
    main.get_by_role("link", name="Previous").click()
    expect(titles).to_have_text([f"Document {i}" for i in range(1, 20, 2)])

    main.get_by_label("Search").fill("(REYKJAVÍK")
    ui.page.keyboard.press("Enter")
    expect(main).to_contain_text("No document matches.")
    main.get_by_label("Class").select_option("any")
    expect(main.locator(".found")).to_have_text(["(", "Reykjavík"])
    titles.click()
    expect(main.get_by_role("cell")).to_have_text(["Reykjavík", "PLACE", "14,003", "14,012"])
    expect(main.locator("mark")).to_have_text("Reykjavík")
