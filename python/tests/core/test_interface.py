"""Holds the package to interface.txt, which has a line for each thing that users may rely on."""

import ast
import functools
import os
import re
from pathlib import Path

import ladle

PACKAGE = Path(ladle.__file__).parent
RECORD = Path(__file__).with_name("interface.txt")


# An adapter's **kwargs cannot be typed, since its library's own are not. These say where they go:
# to the keyword arguments of a class or a method, or to the names in a constant.
PYG_LOADER = ["OrderedLoader", "LoaderOptions", "_UNUSED"]
FORWARDED = {
    "ladle.Replay.loader": ["Replay.sample"],
    "ladle.pyg.NeighborLoader.__init__": PYG_LOADER,
    "ladle.pyg.LinkNeighborLoader.__init__": PYG_LOADER,
    "ladle.torchrl.PrioritizedReplayBuffer.__init__": ["_UNSUPPORTED", "ReplayBuffer"],
    "ladle.torchrl.ReplayBuffer.__init__": ["_UNSUPPORTED"],
}


@functools.cache
def by_name():
    """The package's classes and constants, by their names alone."""
    found = {}
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef):
                found[node.name] = node
            elif isinstance(node, ast.Assign):
                found[ast.unparse(node.targets[0])] = node.value
            elif isinstance(node, ast.AnnAssign):
                found[ast.unparse(node.target)] = node.value
    return found


def keywords_of(holder):
    """Yields the keys of a TypedDict, a dict or a set, or the keyword arguments of a class."""
    holder, _, method = holder.partition(".")
    node, method = by_name()[holder], method or "__init__"
    if not isinstance(node, ast.ClassDef):
        yield from ast.literal_eval(node)
        return
    if init := next((n for n in node.body if getattr(n, "name", "") == method), None):
        yield from (p.arg for p in init.args.kwonlyargs)
        return
    yield from (item.target.id for item in node.body if isinstance(item, ast.AnnAssign))
    for base in map(ast.unparse, node.bases):
        if base != "TypedDict":
            yield from keywords_of(base)


def of_options(name, kwarg):
    """Yields the names that a function takes as **options."""
    annotation = ast.unparse(kwarg.annotation)
    holders = re.findall(r"^Unpack\[(?:\w+\.)?(\w+)\]$", annotation) or FORWARDED.get(name, ())
    assert holders or kwarg.arg != "options", f"type the options of {name} with Unpack"
    for holder in holders:
        yield from (f"{name}(**{keyword})" for keyword in keywords_of(holder))


def definitions():
    """The package's classes and functions by module, read so as to need no framework."""
    return {
        path: {n.name: n for n in ast.parse(path.read_text()).body if hasattr(n, "name")}
        for path in sorted(PACKAGE.rglob("*.py"))
    }


def exported(path):
    """Yields the file and the name of what a public module offers."""
    body = ast.parse(path.read_text()).body
    for node in body:
        is_relative = isinstance(node, ast.ImportFrom) and node.level == 1
        if path.name == "__init__.py" and is_relative and node.module:
            yield from ((path.with_name(f"{node.module}.py"), a.name) for a in node.names)
        elif hasattr(node, "name") and not node.name.startswith("_"):
            yield path, node.name


def of_function(name, node):
    a = node.args
    placed = [p for p in a.posonlyargs + a.args if p.arg not in ("self", "cls")]
    defaults = [None] * (len(placed) - len(a.defaults)) + a.defaults
    pairs = list(zip(placed + a.kwonlyargs, defaults + a.kw_defaults, strict=True))
    yield f"{name} needs ({', '.join(p.arg for p, default in pairs if default is None)})"
    for i, (p, default) in enumerate(pairs):
        yield f"{name}({p.arg}{'' if default is None else '=' + ast.unparse(default)})"
        if p in placed:
            yield f"{name}({p.arg}) is argument {i + 1}"
    yield from (f"{name}({stars})" for stars, p in (("*", a.vararg), ("**", a.kwarg)) if p)
    if a.kwarg:
        yield from of_options(name, a.kwarg)


def is_constructed(name):
    """Whether users call a class, rather than get its objects from a method."""
    return name == "ladle.Checkpoint" or (name.count(".") > 1 and name != "ladle.pyg.StoredData")


def of_class(name, node, path, known, seen):
    # The class may declare what it inherits at run time under "if TYPE_CHECKING".
    declared = [item for block in node.body if isinstance(block, ast.If) for item in block.body]
    for item in node.body + declared:
        if isinstance(item, ast.AnnAssign) and not item.target.id.startswith("_"):
            yield f"{name}.{item.target.id}"
        if not isinstance(item, ast.FunctionDef) or item.name in seen:
            continue
        marks = {ast.unparse(d).rpartition(".")[2] for d in item.decorator_list}
        if item.name == "__init__":
            for target in ast.walk(item):
                if isinstance(target, ast.Attribute) and isinstance(target.ctx, ast.Store):
                    yield from [f"{name}.{target.attr}"] * (target.attr[0] != "_")
        if item.name == "__getstate__" or (item.name == "__init__" and not is_constructed(name)):
            continue
        if "overload" in marks or (item.name[0] == "_" and not item.name.endswith("__")):
            continue
        seen.add(item.name)
        if marks & {"property", "cached_property", "setter"}:
            yield f"{name}.{item.name}"
        else:
            yield from of_function(f"{name}.{item.name}", item)
    for base in node.bases:
        base = ast.unparse(base).partition("[")[0]
        homes = [p for p in (path, *known) if known[p].get(base, node) is not node]
        if (not homes and base not in ("ABC", "Generic")) or base in ladle.__all__:
            yield f"{name} is a {base}"
        if homes:
            yield from of_class(name, known[homes[0]][base], homes[0], known, seen)


def interface():
    known = definitions()
    for module in known:
        parts = module.relative_to(PACKAGE.parent).with_suffix("").parts
        prefix = ".".join(part for part in parts if part != "__init__")
        for path, name in exported(module) if "._" not in prefix else ():
            node = known[path][name]
            yield f"{prefix}.{name}"
            if isinstance(node, ast.ClassDef):
                yield from of_class(f"{prefix}.{name}", node, path, known, set())
            else:
                yield from of_function(f"{prefix}.{name}", node)


def test_the_interface_only_grows():
    have, recorded = set(interface()), set(RECORD.read_text().splitlines())
    assert not recorded - have, "programs may rely on these, which have gone or changed"
    if os.environ.get("LADLE_RECORD"):
        RECORD.write_text("\n".join(sorted(have)) + "\n")
    else:
        assert not have - recorded, "to keep these for good, run this test with LADLE_RECORD=1"
