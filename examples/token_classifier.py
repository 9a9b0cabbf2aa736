"""Fine-tune a token classifier on a CoNLL file, such as WNUT-17's, correct a document, and go on.

python examples/token_classifier.py run.ladle wnut17train.conll

By default it trains on nine tenths of the file and scores the rest, so its F1 cannot be compared
with scores on WNUT-17's test set.

wnut17train.conll is the training set of WNUT-17, from leondz/emerging_entities_17 on GitHub, under
CC BY 4.0. Crowd workers and the WNUT-17 organisers labelled it. It does not come with Ladle.
"""

import argparse
import re
import tempfile
from pathlib import Path
from typing import Any

import transformers

import ladle
from ladle.hf import TokenDataset, compute_metrics


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="the Ladle file, which is created if need be")
    parser.add_argument("conll", type=Path, help="a word and its tag on each line")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--epochs", type=int, default=1, help="before the correction")
    parser.add_argument("--more-epochs", type=int, default=1, help="after it")
    parser.add_argument("--learning-rate", type=float, default=2e-4)
    parser.add_argument("--held-out", type=float, default=0.1, help="the share of the documents")
    parser.add_argument(
        "--correct",
        nargs=2,
        default=["NY", "location"],
        metavar=("WORD", "CLASS"),
        help="label this word in the first training document that has it without a label",
    )
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def make_trainer(args: argparse.Namespace, train: ladle.Text, folder: str, epochs: int) -> Any:
    transformers.set_seed(args.seed)
    data = TokenDataset(train)
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        args.model, id2label=data.id2label, label2id=data.label2id
    )
    settings = transformers.TrainingArguments(
        folder,
        num_train_epochs=epochs,
        learning_rate=args.learning_rate,
        per_device_train_batch_size=16,
        train_sampling_strategy="group_by_length",
        logging_strategy="epoch",
        save_strategy="epoch",
        save_total_limit=1,
        dataloader_pin_memory=False,
        seed=args.seed,
    )
    return transformers.Trainer(
        model, settings, train_dataset=data, compute_metrics=compute_metrics
    )


def report(trainer: Any, held_out: ladle.Text, name: str) -> None:
    """Score the held-out documents, and store the predictions under a name."""
    data = TokenDataset(held_out)
    output = trainer.predict(data)
    data.store_predictions(name, output, overwrite=True)
    scores = held_out.score(name)
    print(
        f"{name}: F1 {output.metrics['test_f1']:.3f} after step {trainer.state.global_step},"
        f" on {scores['documents']} held-out documents with {scores['gold']} entities"
    )
    for document in held_out.disagreements(name, limit=2):
        missed = [(span["text"], span["class"]) for span in document["missed"]]
        spurious = [(span["text"], span["class"]) for span in document["spurious"]]
        print(f"  document {document['id']}: missed {missed}, spurious {spurious}")


def correct(text: ladle.Text, train: ladle.Text, word: str, label: str) -> None:
    """Stand in for an annotator who has found an entity without a label."""
    for number in range(train.stats()["documents"]):
        document = train.document(number)
        for found in re.finditer(rf"(?<!\S){re.escape(word)}(?!\S)", document["text"]):
            start, end = found.span()
            if not any(s["start"] < end and start < s["end"] for s in document["spans"]):
                document["spans"].append({"start": start, "end": end, "class": label})
                text.update([document])
                print(f"corrected document {document['id']}: {word} is a {label}")
                return
    print(f"no training document has {word} without a label")


def main() -> None:
    args = parse()
    with ladle.open(args.file) as db, tempfile.TemporaryDirectory() as checkpoints:
        name = args.conll.stem
        if name in db:  # it keeps its corrections, and gets the windows of this run's model
            db.text(name).rewindow(args.model)
        else:
            db.create_text(name, args.conll, args.model, max_length=128, first_piece=True)
        text = db.text(name)
        train, held_out = text.split(args.held_out, seed=args.seed)

        trainer = make_trainer(args, train, checkpoints, args.epochs)
        trainer.train()
        report(trainer, held_out, "first")

        correct(text, train, *args.correct)

        # A new TokenDataset reads the correction. Labels keep their ids, so the checkpoint fits.
        trainer = make_trainer(args, train, checkpoints, args.epochs + args.more_epochs)
        trainer.train(resume_from_checkpoint=True)
        report(trainer, held_out, "second")


if __name__ == "__main__":
    main()
