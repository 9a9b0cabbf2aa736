"""Train a token classifier on a CoNLL file, such as WNUT-17's, with Hugging Face's Trainer.

python examples/token_classifier.py run.ladle wnut17train.conll --tokenizer tokenizer.json
python examples/token_classifier.py run.ladle wnut17train.conll --model google-bert/bert-base-cased
"""

import argparse
import tempfile
import zlib
from pathlib import Path
from typing import Any

import transformers
from tokenizers import Tokenizer
from torch.utils.data import Subset

import ladle
from ladle.hf import TokenDataset

MAX_LENGTH = 128


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="the Ladle file, which is created if need be")
    parser.add_argument("conll", type=Path, help="a word and its tag on each line")
    parser.add_argument("--tokenizer", help="a tokenizer.json, for a tiny BERT with random weights")
    parser.add_argument("--model", help="a model to fine-tune instead, with its own tokenizer")
    parser.add_argument("--epochs", type=float, default=3)
    parser.add_argument("--held-out", type=int, default=300, help="how many documents, at the end")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if not args.model and not args.tokenizer:
        parser.error("give --tokenizer or --model")
    return args


def import_once(db: ladle.Database, conll: Path, tokenizer: Tokenizer) -> ladle.Text:
    # Windows hold one tokenizer's ids, so another tokenizer gets another name.
    name = f"{conll.stem}-{zlib.crc32(tokenizer.to_str().encode()):08x}"
    if name not in db:
        db.create_text(name, conll, tokenizer, max_length=MAX_LENGTH, overlap=16, first_piece=True)
        print(f"imported {conll} as {name}")
    return db.text(name)


def make_model(name: str | None, tokenizer: Tokenizer, data: TokenDataset) -> Any:
    labels = {"id2label": data.id2label, "label2id": data.label2id}
    if name:
        return transformers.AutoModelForTokenClassification.from_pretrained(name, **labels)
    config = transformers.BertConfig(
        vocab_size=tokenizer.get_vocab_size(),
        max_position_embeddings=MAX_LENGTH,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        **labels,
    )
    return transformers.BertForTokenClassification(config)


def report(text: ladle.Text, predicted: dict[int, list[dict[str, Any]]]) -> None:
    """An entity is right if its start, its end and its class all are."""
    found = wanted = right = 0
    for number, spans in predicted.items():
        truth = text.document(number)["spans"]
        found, wanted = found + len(spans), wanted + len(truth)
        right += sum(span in truth for span in spans)
    print(f"{len(predicted)} held-out documents: {wanted} entities, {found} found, {right} right")
    print(f"F1 {2 * right / max(found + wanted, 1):.3f}")


def main() -> None:
    args = parse()
    transformers.set_seed(args.seed)
    if args.model:
        tokenizer = transformers.AutoTokenizer.from_pretrained(args.model).backend_tokenizer
    else:
        tokenizer = Tokenizer.from_file(args.tokenizer)

    with ladle.open(args.file) as db, tempfile.TemporaryDirectory() as scratch:
        text = import_once(db, args.conll, tokenizer)
        data, documents = TokenDataset(text), text.stats()["documents"]
        if not 0 < args.held_out < documents:
            raise SystemExit(f"--held-out must be from 1 to {documents - 1}")

        # Cut between documents, since the windows of one overlap.
        cut = text.document(documents - args.held_out)["first_window"]
        train, held_out = Subset(data, range(cut)), Subset(data, range(cut, len(data)))

        settings = transformers.TrainingArguments(
            scratch,
            num_train_epochs=args.epochs,
            learning_rate=5e-5 if args.model else 3e-3,
            per_device_train_batch_size=16,
            logging_strategy="epoch",
            save_strategy="no",
            dataloader_pin_memory=False,
            seed=args.seed,
        )
        model = make_model(args.model, tokenizer, data)
        trainer = transformers.Trainer(model, settings, train_dataset=train)
        trainer.train()
        report(text, data.spans(trainer.predict(held_out), held_out.indices))


if __name__ == "__main__":
    main()
