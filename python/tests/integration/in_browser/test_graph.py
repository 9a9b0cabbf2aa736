import numpy as np
import pandas as pd
from playwright.sync_api import expect

import ladle


def repeated(main):
    """Runs the page's Python, and checks that it gives the nodes and edges that are drawn."""
    sample = eval(main.locator(".copyable code").inner_text(), {"ladle": ladle})
    parts = sample.node, sample.key, sample.num_sampled_nodes
    nodes, keys, hops = parts if isinstance(sample.node, dict) else ({"node": p} for p in parts)
    index = sample.edge_index
    labels = {}
    for kind, numbers in nodes.items():
        names = (keys or {}).get(kind) or numbers
        hop = np.repeat(np.arange(len(hops[kind])), hops[kind])
        labels[kind] = [
            f"{kind} {name}, {f'hop {h}' if h else 'seed'}"
            for name, h in zip(names, hop, strict=True)
        ]
    by_type = index if isinstance(index, dict) else {("node", "edge", "node"): index}
    sources = [labels[src][row] for (src, _, _), (rows, _) in by_type.items() for row in rows]
    drawn, starts = main.locator(".graph-drawing").evaluate("""drawing => {
        const dots = [...drawing.querySelectorAll("circle")];
        const place = (dot) => `M${dot.getAttribute("cx")} ${dot.getAttribute("cy")}L`;
        const start = (edge) => dots.find((dot) => edge.getAttribute("d").startsWith(place(dot)));
        return [dots, [...drawing.querySelectorAll(".edge")].map(start)]
            .map((some) => some.map((dot) => dot.ariaLabel));
    }""")
    assert sorted(drawn) == sorted(label for some in labels.values() for label in some)
    assert sorted(starts) == sorted(sources)
    return sample


def test_a_sample_is_drawn_with_its_features_and_its_python(db, ui, hostile):
    random = np.random.default_rng(0)
    edges = np.stack([random.integers(0, 500, 6000), random.zipf(1.3, 6000) % 500])
    edges = edges[:, edges[0] != edges[1]]
    db.create_graph(hostile, edges)
    db.create_tensor(f"{hostile}/x", np.arange(500 * 40.0).reshape(500, 40), by="node")
    db.create_tensor(f"{hostile}/cost", np.ones(edges.shape[1]), by="edge")
    main = ui.open("graph", name=hostile)
    degrees = np.bincount(edges[1])
    assert repeated(main).node[0] == degrees.argmax()
    expect(main).to_contain_text(f"Most{degrees.max():,}")
    ui.shot("graph-plain")

    main.get_by_label("Seeds").fill("7, 9")
    main.get_by_label("Fan-out").fill("4, 2")
    main.get_by_label("Random seed").fill(str(2**63 + 1))
    ui.page.keyboard.press("Enter")
    expect(main.locator("code")).to_contain_text("[7, 9], [4, 2]")
    assert repeated(ui.settled()).seed == 2**63 + 1
    main.get_by_role("button", name="node 7, seed").press("ArrowRight")
    ui.page.keyboard.press("Enter")
    expect(main.locator("aside")).to_contain_text("x360, 361, 362")
    ui.page.reload()
    expect(ui.settled().locator("aside")).to_contain_text("x360, 361, 362")
    expect(main.locator("aside")).not_to_contain_text("cost")

    failed = ui.open("graph", name=hostile, fanout="-1,-1", fails=True)
    expect(failed).to_contain_text("too large to draw")


def test_keys_and_types_stay_text(db, ui, hostile):
    key = hostile + ", \\\u202e😀"
    edges = {("__proto__", "<b>", "constructor"): (["a", "b"], [key, key])}
    db.create_graph("g", edges)
    db.merge_tensor("g/constructor/x", [(["other", key], [[1], [42]])], sparse=True)
    db.create_tensor("g/constructor/bag/rows", [[1, 2]], by="node")
    db.create_tensor("g/constructor/bag/indices", [3, 8])
    db.create_tensor("g/constructor/bag/values", [0.25, 0.5])
    main = ui.open("graph", name="g")
    expect(main.locator("aside")).to_contain_text("Featuresbag8: 0.5x42")
    main.get_by_role("link", name="Sample around this node").click()
    expect(main.locator("code")).not_to_contain_text("indexes")
    assert repeated(ui.settled()).key["constructor"] == [key]
    expect(ui.open("graph", name="g", seeds="nobody", fails=True)).to_contain_text("nobody")


def test_a_tensor_without_keys_says_why_it_is_no_feature(db, ui):
    db.create_graph("k", (["a", "b"], ["c", "c"]))
    db.create_tensor("k/x", np.arange(3.0)[:, None])
    aside = ui.open("graph", name="k").locator("aside")
    expect(aside).to_contain_text("xNot shown. This tensor has no keys")
    expect(aside).to_contain_text('by="node"')
    ui.shot("graph-no-keys")


def test_tables_are_sampled_by_time_and_show_their_rows(db, ui):
    random = np.random.default_rng(1)
    users = [f"{name}{i}" for i in range(40) for name in ("ann", "bo", "cy", "dee", "eli")]
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.triangular(0, 300, 365, 3000), "D")
    tables = {
        "users": pd.DataFrame({"id": users, "age": 18.5 + np.arange(200) % 50, "city": "Oslo"}),
        "products": pd.DataFrame({"sku": range(300), "price": random.uniform(1, 99, 300)}),
        "orders": pd.DataFrame(
            {
                "id": range(3000),
                "at": days.floor("D"),
                "user": random.choice(users, 3000),
                "item": random.integers(0, 300, 3000),
            }
        ),
    }
    references = {"user": "users", "item": "products"}
    orders = {"key": "id", "time": "at", "references": references}
    schema = {"users": {"key": "id"}, "products": {"key": "sku"}, "orders": orders}
    db.import_tables("shop", tables, schema)
    main = ui.open("graph", name="shop")
    repeated(main)
    ui.shot("graph")
    bars = main.locator(".graph-times span").evaluate_all("all => all.map((one) => one.title)")
    assert sum(int(bar.split()[-2]) for bar in bars) == 3000

    main = ui.open("graph", name="shop", seeds="bo0", time="2024-08-01", fanout="-1", colour="hop")
    earlier = tables["orders"].query("user == 'bo0' and at <= '2024-08-01'")
    assert sorted(map(int, repeated(main).key["orders"])) == list(earlier["id"])
    expect(main.locator("aside")).to_contain_text("age19.5cityOslo")
