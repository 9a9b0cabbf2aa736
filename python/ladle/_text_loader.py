"""Epochs of a text's windows, which refuse the state of other ids."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ._arrays import Array, NDArray
from ._errors import InvalidError
from ._loader import Loader, LoaderOptions
from ._scope import Scope
from ._text_import import tokenizer_digest

if TYPE_CHECKING:
    from ._text import Text


class TextLoader(Loader[dict[str, Array]]):
    _source: Text

    def __init__(self, text: Text, pad_to_multiple: int | None, options: LoaderOptions) -> None:
        super().__init__(text, **options)
        self._multiple = pad_to_multiple
        # What the ids mean, and the version that last changed the text when that was found.
        self._known: tuple[int, dict[str, Any]] = -1, {}

    def _count(self, view: Scope) -> int:
        return len(self._source._within(view))

    def _maker(self, view: Scope) -> Callable[[NDArray, int], Any]:
        text = self._source._within(view)
        return lambda items, _: text.batch(items, pad_to_multiple=self._multiple)

    def _options(self) -> dict[str, Any]:
        part = {"split": self._source._part} if self._source._part else {}
        return {"pad_to_multiple": self._multiple, **part}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | self._meaning(self._at.view or self._source._scope)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Refuse the state of a model that has learned other token ids or other label ids."""
        now, name = self._meaning(self._source._scope), self._source.name
        if state.get("tokenizer", now["tokenizer"]) != now["tokenizer"]:
            raise InvalidError(f"the state was saved when {name!r} had another tokenizer")
        for i, (was, label) in enumerate(zip(state.get("labels", ()), now["labels"], strict=False)):
            if was != label:
                raise InvalidError(
                    f"the state was saved when label {i} of {name!r} was {was!r}, not {label!r}"
                )
        super().load_state_dict(state)

    def _meaning(self, view: Scope) -> dict[str, Any]:
        text = self._source._within(view)
        changed = text._ask("stat", name=text.name)["changed"]
        if self._known[0] != changed:
            digest = tokenizer_digest(text.tokenizer_json())
            self._known = changed, {"labels": text.labels, "tokenizer": digest}
        return self._known[1]
