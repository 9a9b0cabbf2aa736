"""How a page of each kind of object becomes a table."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .._arrays import NDArray, to_numpy
from .._errors import InvalidError, NotFoundError
from .._graph import Graph
from .._graph_edges import EdgeType, type_name, type_of
from .._outputs import FileSink, TensorSink
from .._replay import Replay
from .._replay_batch import Ragged
from .._tensor import Tensor
from .._text import Text
from ._columns import column_of
from ._source import Pages

_KEY_BYTES = 32  # an estimate
_SAMPLE_ROWS = 64  # from which the size of rows of any length is estimated

_SPAN = pa.struct(
    {"start": pa.int64(), "end": pa.int64(), "label": pa.string(), "text": pa.string()}
)
_TOKENS = {
    "input_ids": pa.list_(pa.int64()),
    "offsets": pa.list_(pa.list_(pa.int64())),
    "word_ids": pa.list_(pa.int64()),
}


def _spread(count: int) -> NDArray:
    """Return the numbers of a few rows from all over an object."""
    return np.linspace(0, count - 1, min(count, _SAMPLE_ROWS)).astype(np.int64)


class TensorPages(Pages[Tensor]):
    def __init__(self, tensor: Tensor) -> None:
        super().__init__(tensor, Tensor)
        about = self.handle.describe()
        self._shape = about.get("shape") or []
        if not self._shape or 0 in self._shape[1:]:
            raise InvalidError(f"{tensor.name!r} has the shape {self._shape}, so no rows of values")
        self._keyed, self._widened = about.get("keyed"), about["dtype"] == "bfloat16"
        self.rows = self._shape[0]
        self.row_bytes = about["bytes"] // max(self.rows, 1) * (2 if self._widened else 1)
        self.row_bytes += 8 + (_KEY_BYTES if self._keyed else 0)

    def read(self, page: range) -> Iterator[pa.Table]:
        numbers = np.arange(page.start, page.stop)
        columns = {"id": self._keys(page), "row": numbers} if self._keyed else {"id": numbers}
        yield pa.table(columns | {"value": column_of(self.handle[page.start : page.stop])})

    def _keys(self, page: range) -> pa.ChunkedArray:
        """Take the keys from an export of one value a row, where integers stay integers."""
        corner = [{"start": page.start, "end": page.stop}] + [{"end": 1}] * (len(self._shape) - 1)
        args: dict[str, Any] = {"name": self.handle.name, "key": self.handle._key, "slice": corner}
        args |= {"format": "parquet", "dtype": "float32" if self._widened else None}
        self.handle._stream("tensor/export", FileSink(file := io.BytesIO()), **args)
        return pq.ParquetFile(file).read(["id"], use_threads=False)["id"]


class EdgePages(Pages[Graph]):
    def __init__(self, graph: Graph, type: EdgeType | str | None, indexes: bool) -> None:
        super().__init__(graph, Graph)
        self._type = type_name(type)
        self._type = self._export(TensorSink(), page={}, format="safetensors")["type"]
        about = self.handle.describe()
        src, _, dst = type_of(self._type)
        self._keyed = {
            end: name
            for end, name in (("src", src), ("dst", dst))
            if about["node_types"][name]["keyed"] and not indexes
        }
        self._dated = bool(about.get("time", {}).get("unit"))
        self.rows = about["edge_types"][self._type]["edges"]
        self.row_bytes = 36 + _KEY_BYTES * len(self._keyed)
        # Ray asks for the tasks more than once, and listing pages reads every node.
        self._listed: dict[int, Sequence[Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_listed": {}}

    def _export(self, sink: TensorSink, **args: Any) -> Any:
        args |= {"name": self.handle.name, "type": self._type}
        return self.handle._stream("graph/export", sink, **args)

    def cut(self, size: int) -> Sequence[Any]:
        if size not in self._listed:
            self._listed[size] = self._export(TensorSink(), page_size=size)["pages"]
        return self._listed[size]

    def read(self, page: dict[str, int]) -> Iterator[pa.Table]:
        self._export(sink := TensorSink(), page=page, format="safetensors")
        arrays = sink.arrays(to_numpy)
        arrays["edge_id"] = arrays.pop("id")
        if self._dated and "time" in arrays:
            arrays["time"] = arrays["time"].view("datetime64[ns]")
        for end, node_type in self._keyed.items():
            arrays[end] = self._keys(arrays[end], node_type)
        order = "src", "dst", "edge_id", "time", "weight"
        yield pa.table({name: arrays[name] for name in order if name in arrays})

    def _keys(self, nodes: NDArray, node_type: str) -> pa.Array:
        distinct, places = np.unique(nodes, return_inverse=True)
        args = {"name": self.handle.name, "type": node_type, "numbers": distinct, "no_times": True}
        try:
            return column_of(self.handle._read("graph/nodes", **args)["key"]).take(places)
        except UnicodeEncodeError:
            raise InvalidError(
                f"some keys of {self.handle.name!r} are not UTF-8, which Arrow's text must be;"
                " pass indexes=True for the nodes' numbers"
            ) from None


class DocumentPages(Pages[Text]):
    def __init__(self, text: Text) -> None:
        super().__init__(text, Text)
        self.rows = self.handle._describe()["documents"]
        lines = self._lines(0) if self.rows else []
        self.row_bytes = sum(map(len, lines)) // max(len(lines), 1)
        # Ids are integers in all the documents or in none, and so it is with tokens.
        first = json.loads(lines[0]) if lines else {}
        fields = {"document": pa.int64()}
        fields["id"] = pa.int64() if isinstance(first.get("id"), int) else pa.string()
        fields |= {"text": pa.large_string(), "spans": pa.list_(_SPAN)}
        fields |= {"words": pa.list_(pa.string())}
        self._schema = pa.schema(fields | ({} if self.handle.tokenizer_json() else _TOKENS))

    def _lines(self, first: int) -> list[bytes]:
        """Return a few MiB of documents as JSON, from a number on."""
        args = self.handle._ref() | {"first": first}
        self.handle._stream("text/documents", FileSink(file := io.BytesIO()), **args)
        return file.getvalue().splitlines()

    def read(self, page: range) -> Iterator[pa.Table]:
        first = page.start
        while first < page.stop:
            lines = enumerate(self._lines(first)[: page.stop - first], first)
            records = [json.loads(line) | {"document": number} for number, line in lines]
            yield pa.Table.from_pylist(records, self._schema)
            first += len(records)


class WindowPages(Pages[Text]):
    def __init__(self, text: Text) -> None:
        super().__init__(text, Text)
        about = self.handle._describe()
        self.rows = about["windows"]
        # A batch is padded on its way, and has six integers for each token.
        longest = self.handle.batch(_spread(self.rows))["input_ids"].shape[1] if self.rows else 0
        self.row_bytes = 24 + 48 * longest

    def read(self, page: range) -> Iterator[pa.Table]:
        batch = self.handle.batch(np.arange(page.start, page.stop))
        real = batch["attention_mask"] != 0
        offsets = np.concatenate([[0], real.sum(1).cumsum()])
        yield pa.table(
            {
                name: column_of(rows if rows.ndim == 1 else Ragged(rows[real], offsets))
                for name, rows in batch.items()
            }
        )


class ReplayPages(Pages[Replay]):
    def __init__(self, buffer: Replay, fields: str | Sequence[str] | None) -> None:
        super().__init__(buffer, Replay)
        # The buffer may have been replaced since the handle read its settings.
        self.handle = Replay(self.handle, buffer.name)
        known = [field["name"] for field in self.handle.settings["fields"]]
        self._fields = (
            known if fields is None else [fields] if isinstance(fields, str) else [*fields]
        )
        if unknown := {*self._fields} - {*known}:
            raise NotFoundError(f"the buffer {buffer.name!r} has no field {min(unknown)!r}")
        self.rows = len(self.handle)
        sample = self._table(_spread(self.rows)) if self.rows else pa.table({})
        self.row_bytes = sample.nbytes // max(len(sample), 1)

    def read(self, page: range) -> Iterator[pa.Table]:
        yield self._table(np.arange(page.start, page.stop))

    def _table(self, index: NDArray) -> pa.Table:
        batch = self.handle.get(index=index, fields=self._fields)
        own = {"ids": batch.ids, "priority": batch.priority}
        own |= {f"{name}.filled": rows for name, rows in (batch.filled or {}).items()}
        if taken := own.keys() & batch.keys():
            raise InvalidError(
                f"the field {min(taken)!r} has the name of another column; leave it out of fields="
            )
        return pa.table({name: column_of(rows) for name, rows in {**batch, **own}.items()})
