import random

import numpy as np
import pytest
from seqeval.metrics import classification_report
from torch.utils.data import Subset

import hf_helpers
import ladle
from hf_helpers import RECORDS, SPANS, trainer_of
from ladle.hf import TokenDataset, compute_metrics

data, one_thread, text, tokenizer = (
    hf_helpers.data,
    hf_helpers.one_thread,
    hf_helpers.text,
    hf_helpers.tokenizer,
)


def assert_as_seqeval(scores, gold, predicted):
    report = classification_report(gold, predicted, output_dict=True, zero_division=0)
    want = {name: row for name, row in report.items() if not name.endswith(" avg")}
    assert scores["classes"].keys() == want.keys()
    pairs = [(scores["classes"][name], want[name]) for name in want]
    for got, row in [(scores, report["micro avg"]), *pairs]:
        assert [got[key] for key in ("precision", "recall", "f1", "gold")] == pytest.approx(
            [row[key] for key in ("precision", "recall", "f1-score", "support")]
        )


@pytest.mark.parametrize("name", ["bert-base-cased", "roberta-base"])
@pytest.mark.parametrize(("max_length", "overlap"), [(512, None), (48, 24)])
def test_scores_of_a_conll_file_are_seqevals(db, public, name, max_length, overlap):
    """One tag in twenty is replaced at random, which also makes sequences that are not valid."""
    path, draw = public("text/wnut17train.conll"), random.Random(0)
    blocks = path.read_text().replace("\t\n", "\n").strip().split("\n\n")
    gold = [[line.split("\t")[1] for line in block.split("\n")] for block in blocks]
    tokenizer = public(f"tokenizers/{name}.json")
    text = db.create_text(
        "t", path, tokenizer, first_piece=True, max_length=max_length, overlap=overlap
    )
    data = TokenDataset(text)
    assert (len(data) > len(gold)) == (max_length == 48)
    noisy = [[draw.choice(data.labels) if draw.random() < 0.05 else t for t in s] for s in gold]

    batch, ids = text.batch(range(len(data))), data.label2id
    rows = [
        [ids[noisy[document][word]] for word in words]
        for document, words in zip(batch["document"], batch["word_ids"].tolist(), strict=True)
    ]
    scores = data.score(rows)
    assert scores["documents"] == len(gold) and 0.2 < scores["f1"] < 0.9
    assert_as_seqeval(scores, gold, noisy)
    assert data.score(batch["labels"])["f1"] == 1


def test_compute_metrics_gives_what_seqeval_does_for_a_trainers_output(db):
    data = TokenDataset(db.create_text("t", RECORDS, hf_helpers.TOKENIZER))
    output = trainer_of(data, compute_metrics=compute_metrics).predict(data)
    known, names = output.label_ids != -100, np.array(data.labels)
    gold, predicted = (
        [names[row[mask]].tolist() for row, mask in zip(ids, known, strict=True)]
        for ids in (output.label_ids, output.predictions.argmax(-1))
    )
    scores = data.score(output)
    assert_as_seqeval(scores, gold, predicted)
    assert 0 < output.metrics["test_f1"] == scores["f1"] < 1
    assert output.metrics["test_PLACE_recall"] == scores["classes"]["PLACE"]["recall"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"batch_eval_metrics": True},
        {"eval_do_concat_batches": False},
        {"train_sampling_strategy": "group_by_length"},
        {"dataloader_drop_last": True},
    ],
    ids=lambda settings: "".join(settings),
)
def test_each_evaluation_set_gets_its_own_scores(text, data, settings):
    train, held_out = map(TokenDataset, text.split(0.4, seed=0))
    some = Subset(data, random.Random(0).sample(range(len(data)), 40))
    sets = {"all": data, "held_out": held_out, "some": Subset(some, range(32))}
    # It learns so little that its errors differ from set to set.
    settings = settings | {"max_steps": 1, "learning_rate": 1e-4, "eval_strategy": "epoch"}
    options = {"train_dataset": train, "eval_dataset": sets, "compute_metrics": compute_metrics}
    trainer = trainer_of(data, settings, **options)
    trainer.train()
    logged = {key: value for entry in trainer.state.log_history for key, value in entry.items()}

    def f1(data, windows):
        if trainer.args.dataloader_drop_last:
            windows = windows[: len(windows) // 8 * 8]
        return data.score(trainer.predict(Subset(data, windows)), windows)["f1"]

    want = [f1(data, range(len(data))), f1(held_out, range(len(held_out)))]
    want.append(f1(data, some.indices[:32]))
    assert [logged[f"eval_{name}_f1"] for name in sets] == want
    assert len(set(want)) == 3


def test_gold_labels_score_one_in_one_call(data, monkeypatch):
    gold = {"preprocess_logits_for_metrics": lambda logits, labels: labels}
    trainer = trainer_of(data, compute_metrics=compute_metrics, **gold)
    trainer.evaluate(data)
    calls, ask = [], ladle.Text._ask
    monkeypatch.setattr(ladle.Text, "_ask", lambda *a, **k: calls.append(a[1]) or ask(*a, **k))
    output = trainer.predict(data)
    assert calls == ["text/score"]
    assert [output.metrics[f"test_{key}"] for key in ("precision", "recall", "DATE_f1")] == [1] * 3
    assert data.score(output)["gold"] == sum(map(len, SPANS.values()))
    with pytest.raises(ladle.InvalidError, match=r"call TokenDataset\.score"):
        compute_metrics(output)


def test_stored_predictions_outlast_corrections_but_not_a_new_text(db, text, data):
    labels = text.batch(range(len(data)))["labels"]
    first, second, third = [number for number in SPANS if SPANS[number]][:3]
    text.update([{"id": first, "text": "call the depot", "spans": []}])
    reply = data.store_predictions("run", labels)  # of the version before
    assert (reply["name"], reply["documents"]) == ("t/predictions/run", 48)
    assert (
        db.at(reply["version"]).text("t").document(first, predictions="run")["predicted"]["stale"]
    )

    text.update([RECORDS[second] | {"id": second, "spans": SPANS[second][1:]}])
    text.delete([third])
    text.rewindow(max_length=30, first_piece=True)
    with pytest.warns(ladle.Note, match="1 document whose text has changed"):
        scores, listed, stored = (
            text.score("run"),
            text.disagreements("run"),
            text.predictions("run"),
        )
    assert [scores[key] for key in ("documents", "stale", "disagreeing", "recall")] == [46, 1, 1, 1]
    assert listed == [
        {"document": second, "id": str(second), "missed": [], "spurious": SPANS[second][:1]}
    ]
    assert stored == {str(n): SPANS[n] for n in SPANS if n not in (first, third)}
    assert text.document(second, predictions="run")["predicted"]["spans"] == SPANS[second]


def test_predictions_of_parts_and_of_records(text, data):
    train, held_out = text.split(0.4, seed=0)
    part = TokenDataset(held_out)
    part.store_predictions("run", held_out.batch(range(len(part)))["labels"])
    assert text.predictions("run") == held_out.predictions("run") != {}
    assert train.score("run")["documents"] == 0

    nothing = [train.document(0) | {"spans": []}]
    with pytest.raises(ladle.ExistsError, match="append=True"):
        text.store_predictions("run", nothing)
    text.store_predictions("run", nothing, append=True)
    assert (train.score("run")["documents"], held_out.score("run")["f1"]) == (1, 1)

    long = next(n for n in SPANS if text.document(n)["num_windows"] > 1)
    windows = [text.document(long)["first_window"]]
    with pytest.raises(ladle.InvalidError, match=f'only some windows of the document "{long}"'):
        data.store_predictions("some", text.batch(windows)["labels"], windows)
