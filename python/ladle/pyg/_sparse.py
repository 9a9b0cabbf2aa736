"""Sparse attributes, which are stored by rows, and `adj_t`, which is stored as edges."""

from __future__ import annotations

from typing import Any

import torch
from torch_geometric.typing import SparseTensor

from .._errors import InvalidError

# This stands beside the names of torch's own layouts.
_TORCH_SPARSE = "torch_sparse"
_LAYOUTS = "sparse_coo", "sparse_csr", "sparse_csc"


def layout_of(value: Any) -> str:
    """Return the name of a sparse matrix's layout, or "" for anything else."""
    if isinstance(value, SparseTensor):
        return _TORCH_SPARSE
    if not torch.is_tensor(value) or value.layout == torch.strided:
        return ""
    return str(value.layout).removeprefix("torch.")


def entries(matrix: Any, what: str) -> tuple[Any, Any, Any]:
    """Return the rows, the columns and the values, if any, in the order that the matrix has."""
    if (layout := layout_of(matrix)) == _TORCH_SPARSE:
        return tuple(matrix.cpu().coo())
    if layout not in _LAYOUTS or matrix.dim() - matrix.dense_dim() != 2:
        raise InvalidError(f"{what} must be a sparse matrix in the layout COO, CSR or CSC")
    matrix = matrix.detach().cpu()
    if layout == "sparse_coo":
        return matrix._indices()[0], matrix._indices()[1], matrix._values()
    if layout == "sparse_csr":
        rows = torch.repeat_interleave(matrix.crow_indices().long().diff())
        return rows, matrix.col_indices().long(), matrix.values()
    columns = torch.repeat_interleave(matrix.ccol_indices().long().diff())
    return matrix.row_indices().long(), columns, matrix.values()


def by_rows(matrix: Any, what: str, first: int = 0) -> list[Any]:
    """Return where each row's entries start and end, counting from `first`, and the entries."""
    rows, columns, values = entries(matrix, what)
    values = torch.ones(len(rows)) if values is None else values
    order = order_of(rows, columns, "sparse_csr")
    counts = torch.bincount(rows, minlength=matrix.size(0))
    ends = counts.cumsum(0) + first
    return [torch.stack([ends - counts, ends], 1), columns[order], values[order]]


def places(ranges: Any) -> tuple[Any, Any]:
    """Return the row and the stored place of each entry, given the start and end of some rows."""
    counts = ranges[:, 1] - ranges[:, 0]
    rows = torch.repeat_interleave(counts)
    return rows, torch.arange(len(rows)) + (ranges[:, 1] - counts.cumsum(0))[rows]


def order_of(rows: Any, columns: Any, layout: str) -> Any:
    """Return the permutation that sorts entries as a layout needs them."""
    major, minor = (columns, rows) if layout == "sparse_csc" else (rows, columns)
    return (major << 32 | minor).argsort(stable=True)


def matrix_of(rows: Any, columns: Any, values: Any, size: tuple[int, int], layout: str) -> Any:
    """Make a sparse matrix. Entries in the same place stay apart, as parallel edges do."""
    order = order_of(rows, columns, layout)
    rows, columns, values = rows[order], columns[order], None if values is None else values[order]
    if layout == _TORCH_SPARSE:
        return SparseTensor(row=rows, col=columns, value=values, sparse_sizes=size, is_sorted=True)
    shape = *size, *values.shape[1:]
    if layout == "sparse_coo":
        distinct = bool((rows.diff().bool() | columns.diff().bool()).all())
        indices = torch.stack([rows, columns])
        return torch.sparse_coo_tensor(
            indices, values, shape, is_coalesced=distinct, check_invariants=False
        )
    major, minor, count = (
        (rows, columns, size[0]) if layout == "sparse_csr" else (columns, rows, size[1])
    )
    starts = torch.searchsorted(major, torch.arange(count + 1))
    return torch.sparse_compressed_tensor(
        starts, minor, values, shape, layout=getattr(torch, layout), check_invariants=False
    )
