"""Creating and removing objects, in a database or a transaction."""

from __future__ import annotations

import json
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack, overload

from . import (
    _files,
    _graph_edges,
    _graph_folder,
    _graph_tables,
    _inputs,
    _progress,
    _text_import,
    _text_splits,
    _values,
)
from ._arrays import DTYPES, Given, dtype_name, given, ids
from ._errors import ExistsError, InvalidError
from ._graph import Graph
from ._graph_edges import EdgeOptions
from ._graph_tables import TableOptions
from ._reader import Reader
from ._replay import Replay
from ._rollouts import rules_of
from ._scope import version_of, warn_of
from ._state import Dict, List
from ._tensor import FileOptions, Group, Tensor, column_names, input_of, input_of_group
from ._text import Text
from ._text_import import TextOptions
from ._transport.connection import Call


class Writer(Reader):
    """A name that is taken raises ExistsError, unless `overwrite` is given."""

    def create_graph(
        self,
        name: str,
        edges: Any,
        *,
        overwrite: bool = False,
        message: str = "",
        **options: Unpack[EdgeOptions],
    ) -> Graph:
        """Store a graph.

        `edges` is integers of shape [2, E], a pair of lists of keys, or a table with a row for
        each edge: a file, a list of files, a glob, a folder of parts, a DataFrame, an Arrow table
        or a dataset. It may also be a dict of those by `(src, relation, dst)`, or an OGB folder.
        """
        if _files.is_ogb(edges):
            args = _graph_folder.import_request(edges, options)
        else:
            args = _graph_edges.import_request(edges, options, new=True)
        args |= {"new": True, "overwrite": overwrite, "message": message}
        reply = self._write("graph/import", name=name, **args)
        if _graph_edges.has_files(edges):
            warn_of(reply)
        return Graph(self, name)

    def import_tables(
        self,
        name: str,
        dir: Any,
        schema: Mapping[str, Any] | _inputs.File | None = None,
        *,
        append: bool = False,
        overwrite: bool = False,
        message: str = "",
        **options: Unpack[TableOptions],
    ) -> Graph:
        """Store related tables as a temporal graph, or with `append` add their new rows to it.

        `dir` is a folder with a file or a folder of parts for each table, a dict of paths,
        DataFrames or Arrow tables by name, or a Database of relbench.

        `schema` names each table's key, time and references, in a dict or a file of JSON or YAML.
        A folder may hold its own. A Database has its own, to which a dict adds. If there is none,
        nothing is imported, and the error shows what `propose_schema` gives.
        """
        args = _graph_tables.import_request(dir, schema, options)
        if args["schema"] is None and not append:
            proposed = self._ask(
                "graph/propose-schema", tables=args["tables"], separator=options.get("separator")
            )
            raise InvalidError(
                "nothing is imported without a schema; check this one, which propose_schema"
                f" returns, and pass it as schema=\n{proposed['schema']}"
            )
        args |= {"name": name, "append": append, "overwrite": overwrite, "message": message}
        with _progress.on_terminal() as report:
            reply = self._scope.call(Call("graph/import-tables", args, write=True, progress=report))
        warn_of(reply)
        return Graph(self, name)

    def propose_schema(self, dir: Any, *, separator: str | None = None) -> dict[str, Any]:
        """Guess the schema of tables that are given as to `import_tables`, and store nothing."""
        tables = _graph_tables.import_request(dir, None, {})["tables"]
        reply = self._ask("graph/propose-schema", tables=tables, separator=separator)
        return dict(json.loads(reply["schema"]))

    def create_tensor(
        self,
        name: str,
        values: Any,
        *,
        dtype: object = None,
        by: str | None = None,
        overwrite: bool = False,
        message: str = "",
        **options: Unpack[FileOptions],
    ) -> Tensor:
        """Store an array, a torch tensor, a table or files, bit for bit unless `dtype` differs.

        For a graph's attribute, `by` records that row i belongs to "node" number i or to the "edge"
        with the id i, or that the tensor belongs to the "graph" as a whole.
        """
        args = input_of(values, dtype, options) | {"overwrite": overwrite, "message": message}
        reply = self._write("tensor/import", name=name, by=by, columns=column_names(values), **args)
        warn_of(reply)
        return Tensor(self, name)

    def put_tensors(
        self,
        name: str,
        tensors: Mapping[str, Any] | _inputs.File,
        *,
        metadata: Mapping[str, str] | None = None,
        message: str = "",
    ) -> Group:
        """Store or replace a group: a `state_dict`, or a `.npz`, safetensors or `.pt` file.

        Tensors that have not changed are not stored again. Every version stays until a gc; for
        weights that are replaced at every step, use `publish`.
        """
        if name in self and (kind := self.kind(name)) != "group":
            raise ExistsError(f"{name!r} is a {kind}, which put_tensors does not replace")
        args = input_of_group(tensors, metadata)
        warn_of(self._write("tensor/import", name=name, overwrite=True, message=message, **args))
        return Group(self, name)

    def merge_tensor(
        self,
        name: str,
        shards: Iterable[Any],
        *,
        id: str | None = None,
        duplicates: str = "error",
        fill: float | None = None,
        sparse: bool = False,
        num_rows: int | None = None,
        dtype: object = None,
        append: bool = False,
        overwrite: bool = False,
        message: str = "",
        **options: Unpack[FileOptions],
    ) -> Tensor:
        """Put keyed rows into one tensor. A shard is a path, a table, or a pair (keys, rows)."""
        if not _files.is_input(shards):
            shards = list(shards)
        if _files.is_input(shards):  # paths are listed together, to find their partitions
            shards = [shards]
        parts = [_shard(shard, f"shard {i}") for i, shard in enumerate(shards)]
        args: dict[str, Any] = {"inputs": [rows for rows, _ in parts]}
        args |= {"keys": [keys for _, keys in parts]}
        args |= {"id": id, "duplicates": duplicates, "fill": fill, "sparse": sparse}
        args |= {"rows": num_rows, "dtype": None if dtype is None else dtype_name(dtype)}
        args |= {"append": append, "overwrite": overwrite, "message": message}
        warn_of(self._write("tensor/merge", name=name, **args, **options))
        return Tensor(self, name)

    def create_replay(
        self,
        name: str,
        capacity: int,
        fields: Mapping[str, Any],
        *,
        alpha: float = 0.6,
        epsilon: float = 1e-6,
        largest_held: bool = False,
        stream: str | None = None,
        episode: str | None = None,
        terminated: str | None = None,
        truncated: str | None = None,
        reward: str | None = None,
        next: Mapping[str, str] | None = None,
        derive_next: bool = False,
        stacked: str | Sequence[str] = (),
        group: str | None = None,
        group_size: int = 0,
        max_draws: int | None = None,
        later: str | Sequence[str] = (),
        same_length: Sequence[str] | Sequence[Sequence[str]] = (),
        min_size: int = 0,
        samples_per_insert: float = 0,
        slack: float = 0,
        buffered: bool = False,
        exist_ok: bool = False,
        overwrite: bool = False,
        message: str = "",
    ) -> Replay:
        """Store an empty buffer. Each field is `(dtype, shape)`, or only a dtype for a number.

        A shape that starts with None has any length, and the dtype "str" is text.
        The settings are those of `ladle replay create`. With `exist_ok`, a buffer that is there is
        kept with its rows if it has the same settings, and refused if not.
        """
        roles = {"stream": stream, "episode": episode, "terminated": terminated}
        roles |= {"truncated": truncated, "reward": reward}
        frames = [stacked] if isinstance(stacked, str) else [*stacked]
        more = {"next": dict(next or {}), "derive_next": derive_next, "stacked": frames}
        spec = {"capacity": capacity, "fields": [_field(*field) for field in fields.items()]}
        spec |= {"alpha": alpha, "epsilon": epsilon, "largest_held": largest_held}
        spec |= {"episodes": {k: v for k, v in (roles | more).items() if v} or None}
        spec["rollouts"] = rules_of(group, group_size, max_draws, later, same_length)
        spec |= {"min_size": min_size, "samples_per_insert": samples_per_insert, "slack": slack}
        try:
            self._write("replay/create", name=name, overwrite=overwrite, message=message, **spec)
        except ExistsError:
            if not exist_ok:
                raise
            found = Replay(self, name, buffered=buffered)
            for key, value in spec.items():
                if found.settings[key] != value:
                    raise ExistsError(
                        f"the buffer {name!r} exists with {key}={found.settings[key]}, not {value}"
                    ) from None
            return found
        return Replay(self, name, buffered=buffered, settings=spec)

    @overload
    def create_text(
        self,
        name: str,
        records: Mapping[Any, Any],
        tokenizer: Any = None,
        *,
        exist_ok: bool = False,
        overwrite: bool = False,
        message: str = "",
        **options: Unpack[TextOptions],
    ) -> dict[str, Text]: ...

    @overload
    def create_text(
        self,
        name: str,
        records: Any,
        tokenizer: Any = None,
        *,
        exist_ok: bool = False,
        overwrite: bool = False,
        message: str = "",
        **options: Unpack[TextOptions],
    ) -> Text: ...

    def create_text(
        self,
        name: str,
        records: Any,
        tokenizer: Any = None,
        *,
        exist_ok: bool = False,
        overwrite: bool = False,
        message: str = "",
        **options: Unpack[TextOptions],
    ) -> Text | dict[str, Text]:
        """Store annotated text as labelled windows.

        `records` is a file, a list of files, a glob, a folder of parts, a DataFrame, an Arrow
        table, a dataset, or dicts as they would stand in JSON Lines.
        `tokenizer` is a model's name or folder, a tokenizer.json, or a fast tokenizer of Hugging
        Face. With `overwrite`, the labels and settings that are not given stay as they were.

        A `DatasetDict`, or a dict of such inputs by split, is stored as NAME/train and so on, in
        one version and with one label map. The result is then a dict by split.

        With `exist_ok`, text that is there is kept with its corrections, and the records are not
        read. It must have the tokenizer and the settings that are given.
        """
        splits = {str(s): f"{name}/{s}" for s in records} if isinstance(records, Mapping) else None
        if exist_ok and not overwrite and all(n in self for n in (splits or {"": name}).values()):
            found = {key: Text(self, n) for key, n in (splits or {"": name}).items()}
            for text in found.values():
                _text_import.check_made_with(text, tokenizer, options)
            return found if splits else found[""]
        if isinstance(records, Mapping):
            args = _text_splits.import_request(records, tokenizer, options)
            args |= {"name": name, "overwrite": overwrite, "message": message}
            _text_splits.warn_of_import(self._write("text/import-splits", **args))
            return {str(split): Text(self, f"{name}/{split}") for split in records}
        args = _text_import.import_request(records, tokenizer, options)
        reply = self._write("text/import", name=name, overwrite=overwrite, message=message, **args)
        _text_import.warn_of_import(reply)
        return Text(self, name)

    def create_dict(
        self,
        name: str,
        content: Mapping[str, Any] | None = None,
        *,
        overwrite: bool = False,
        message: str = "",
    ) -> Dict:
        """Store a dict. If the content is a Dict of this file, it is derived from that."""
        self._create_state("dict", name, content, overwrite=overwrite, message=message)
        return Dict(self, name)

    def create_list(
        self,
        name: str,
        content: Iterable[Any] | None = None,
        *,
        overwrite: bool = False,
        message: str = "",
    ) -> List:
        """Store a list. If the content is a List of this file, it is derived from that."""
        items = content if content is None or isinstance(content, List) else [*content]
        self._create_state("list", name, items, overwrite=overwrite, message=message)
        return List(self, name)

    def _create_state(self, kind: str, name: str, content: Any, **args: Any) -> None:
        own = isinstance(content, Dict | List)
        if own and content._scope.live.address == self._scope.live.address:
            args["from"] = content._source()
        elif content is not None:
            text = _values.encode(content.read() if own else content)
            args["content"] = {"name": "the content", "text": text}
        self._write(f"{kind}/create", name=name, **args)

    def remove(self, *names: str, message: str = "") -> int | None:
        """Remove objects in one version, and return that. Older versions keep them."""
        return version_of(self._write("rm", names=names, message=message))


def _field(name: str, field: Any) -> dict[str, Any]:
    dtype, shape = field if isinstance(field, tuple | list) else (field, ())
    sizes = shape if isinstance(shape, Iterable) else [shape]
    return {
        "name": name,
        "dtype": "str" if dtype is str or str(dtype) == "str" else dtype_name(dtype),
        "shape": [None if size is None else operator.index(size) for size in sizes],
    }


def _shard(shard: Any, name: str) -> tuple[_inputs.Part | dict[str, Any], _inputs.Part | None]:
    """Return an input of rows, and a list of their keys unless the input has them."""
    if _files.is_input(shard):
        return _files.input_of(shard, name), None
    keys, rows = ids(shard[0], name), given(shard[1], name)
    if rows.bits.shape[:1] != (len(keys),):
        raise InvalidError(f"{name} has {len(keys)} keys for rows of shape {[*rows.bits.shape]}")
    if isinstance(keys, list):
        return _inputs.of_safetensors(name, {"rows": rows}), _inputs.of_keys(name, lambda: keys)
    return _inputs.of_safetensors(name, {"id": Given(keys, DTYPES["int64"]), "rows": rows}), None
