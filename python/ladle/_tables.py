"""DataFrames, Arrow tables and `datasets` objects, which are streamed as Parquet files.

No library is imported to recognise a table, and pyarrow only once there is one to send.

A pandas frame gives its columns, after any named index. A dataset gives the rows and columns that
iterating it would, so after `shuffle`, `select`, `filter` and `map`.
"""

from __future__ import annotations

import io
import itertools
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ._errors import InvalidError
from ._inputs import Part

if TYPE_CHECKING:
    import pyarrow as pa

# The rows of a table, in order. The first piece has the columns, even if there are no rows.
_Pieces: TypeAlias = Iterator["pa.Table"]

_GROUP_BYTES = 16 << 20  # about this much is converted and sent at a time
_SAMPLE_ROWS = 128  # from which the size of a row is estimated


def is_a(value: object, module: str, *classes: str) -> bool:
    found = sys.modules.get(module)  # a user's own module may have that name, and no such class
    return any(isinstance(value, getattr(found, name, ())) for name in classes)


def is_table(value: Any) -> bool:
    if is_a(value, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise InvalidError(f"a DatasetDict has several splits; pass one of {[*value]}")
    return _reader_of(value) is not None


def is_dataset(value: object) -> bool:
    return is_a(value, "datasets", "Dataset", "IterableDataset")


def is_opaque(dataset: Any) -> bool:
    """Report a dataset whose rows are only Python objects, or are not read from Parquet."""
    if dataset.features is None or _has_transform(dataset):
        return True
    # These are empty objects, values of mixed types, Label Studio's lists of lists of objects,
    # and a tokenizer's lists that have None in them.
    signs = "struct<>", "arrow.json", "result: list<", "word_ids: "
    columns = [f"{field.name}: {field.type}" for field in dataset.features.arrow_schema]
    return any(sign in column for sign in signs for column in columns)


def of_table(name: str, table: Any) -> Part:
    reader = _reader_of(table)
    assert reader is not None
    if find_spec("pyarrow") is None:
        raise ImportError(f"a {type(table).__name__} is sent through pyarrow; pip install pyarrow")

    def read() -> Iterator[bytes]:
        import pyarrow as pa

        try:
            yield from _parquet(reader(table))
        except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as cause:
            raise InvalidError(f"{name}: {cause}") from None

    return Part(name, read, repeatable=reader is not _of_stream)


def to_arrow(table: Any) -> pa.Table:
    """Return all the rows of a table."""
    import pyarrow as pa

    reader = _reader_of(table)
    assert reader is not None
    try:
        return pa.concat_tables(reader(table), promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as cause:
        raise InvalidError(f"the table: {cause}") from None


def without_unnamed_index(table: Any) -> Any:
    """Drop what filtering or sorting has left in a pandas index, which is no column of the data."""
    if not is_a(table, "pandas", "DataFrame") or None not in table.index.names:
        return table
    if is_a(table.index, "pandas", "RangeIndex"):
        return table
    unnamed = [i for i, name in enumerate(table.index.names) if name is None]
    return table.reset_index(level=unnamed, drop=True)


def _reader_of(value: object) -> Callable[[Any], _Pieces] | None:
    if is_a(value, "pandas", "DataFrame"):
        return _of_pandas
    if is_a(value, "polars", "DataFrame"):
        return lambda frame: _slices(len(frame), lambda rows: frame[rows].to_arrow())
    if is_a(value, "polars", "LazyFrame"):
        raise InvalidError("a LazyFrame has no rows yet; pass what its collect() returns")
    if is_a(value, "pyarrow", "Table", "RecordBatch"):
        return lambda table: iter([sys.modules["pyarrow"].table(table)])
    if is_a(value, "datasets", "Dataset"):
        return _of_dataset
    if is_a(value, "datasets", "IterableDataset"):
        return _of_iterable_dataset
    # A single column can be a stream too, but has neither of these.
    kind = type(value)
    if hasattr(kind, "__arrow_c_stream__") and (
        hasattr(kind, "schema") or hasattr(kind, "columns")
    ):
        return _of_stream
    return None


def _parquet(pieces: _Pieces) -> Iterator[bytes]:
    import pyarrow.parquet as pq

    first = next(pieces, None)
    if first is None:
        raise InvalidError("the dataset has no rows, and no features")
    # The file only crosses a socket, so it is not worth making it small.
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    sink = _Sink()
    with pq.ParquetWriter(sink, first.schema, **plain) as writer:
        for group in _groups(itertools.chain([first], pieces)):
            writer.write_table(group.cast(first.schema))
            yield sink.take()
    yield sink.take()


class _Sink(io.BytesIO):
    def take(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written


def _groups(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Cut large pieces and join small ones, since each row group adds to the file's footer."""
    import pyarrow as pa

    waiting, size = [], 0
    for piece in pieces:
        step = _rows_in_group(piece)
        for start in range(0, len(piece), step):
            waiting.append(piece.slice(start, step))
            size += waiting[-1].nbytes
            if size >= _GROUP_BYTES // 2:
                yield pa.concat_tables(waiting, promote_options="permissive")
                waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting, promote_options="permissive")


def _rows_in_group(sample: pa.Table) -> int:
    return max(_GROUP_BYTES * len(sample) // max(int(sample.nbytes), 1), 1)


def _slices(count: int, convert: Callable[[slice], pa.Table]) -> _Pieces:
    """Convert rows in slices, each as long as the size of the one before suggests."""
    start, step = 0, _SAMPLE_ROWS
    while start < count or start == 0:
        piece = convert(slice(start, start + step))
        yield piece
        start, step = start + step, min(_rows_in_group(piece), 8 * step)


def _of_stream(stream: Any) -> _Pieces:
    import pyarrow as pa

    reader = pa.RecordBatchReader.from_stream(stream)
    yield reader.schema.empty_table()
    yield from (pa.table(batch) for batch in reader)


def _has_transform(dataset: Any) -> bool:
    return bool(getattr(dataset, "format", {}).get("type") == "custom")


def _of_dataset(dataset: Any) -> _Pieces:
    """Read by indexing, which follows `shuffle`, `select` and `filter` as `.data` would not."""
    import pyarrow as pa

    if _has_transform(dataset):
        return _slices(len(dataset), lambda rows: pa.table(_plain_columns(dataset[rows])))
    if not dataset.format["output_all_columns"]:
        dataset = dataset.select_columns(dataset.format["columns"])
    # The metadata has the names of each ClassLabel.
    metadata, arrow = dataset.features.arrow_schema.metadata, dataset.with_format("arrow")
    return _slices(len(dataset), lambda rows: arrow[rows].replace_schema_metadata(metadata))


def _plain_columns(batch: dict[str, Any]) -> dict[str, Any]:
    """Turn a transform's arrays and tensors into lists of rows, which keep their dtypes."""
    return {
        name: list(np.asarray(values)) if hasattr(values, "shape") else values
        for name, values in batch.items()
    }


def _of_iterable_dataset(dataset: Any) -> _Pieces:
    if dataset.features is not None:
        yield dataset.features.arrow_schema.empty_table()
    yield from dataset.with_format("arrow").iter(8 * _SAMPLE_ROWS)


def _of_pandas(frame: Any) -> _Pieces:
    """Give the columns of `to_parquet`, but with a named index first, as `reset_index` has it."""
    import pyarrow as pa

    index = frame.index
    columns = [(str(name), _values(column)) for name, column in frame.items()]
    unnamed = index.names == [None]
    levels = [] if unnamed and is_a(index, "pandas", "RangeIndex") else _levels(frame)
    columns = columns + levels if unnamed else levels + columns
    index_columns = [name for name, _ in levels]
    fields = [(name, _type_of(name, values)) for name, values in columns]
    schema = pa.schema(fields, {"pandas": json.dumps({"index_columns": index_columns})})

    def convert(rows: slice) -> pa.Table:
        typed = zip(columns, schema.types, strict=True)
        arrays = [_array(name, values[rows], kind) for (name, values), kind in typed]
        return pa.table(arrays, schema=schema)

    return _slices(len(frame), convert)


def _levels(frame: Any) -> list[tuple[str, Any]]:
    """Return the name and the values of each level of the index that is not a column too."""
    levels = []
    for i, name in enumerate(frame.index.names):
        values = _values(frame.index.get_level_values(i))
        if name is None:
            levels.append((f"__index_level_{i}__", values))
        elif name not in frame.columns:
            levels.append((str(name), values))
    return levels


def _values(column: Any) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _type_of(name: str, values: Any) -> pa.DataType:
    """Find the type of a pandas column. That of Python objects depends on all of them."""
    import pyarrow as pa

    if values.dtype.name != "object":
        return _array(name, values[:0]).type
    pieces = _slices(len(values), lambda rows: pa.table({name: _array(name, values[rows])}))
    schemas = [piece.schema for piece in pieces]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]


def _array(name: str, values: Any, kind: pa.DataType | None = None) -> pa.Array:
    import pyarrow as pa

    try:
        if not isinstance(values, np.ndarray):
            return pa.array(values, kind)
        # A NaN among floats, in a list too, keeps its bits. Anywhere else it is a missing value.
        missing = None if values.dtype.kind == "f" else sys.modules["pandas"].isna(values)
        return pa.array(values, kind, mask=missing)
    except (pa.ArrowException, OverflowError) as cause:
        raise pa.ArrowInvalid(f"the column {name!r} fits no type of Arrow: {cause}") from None
