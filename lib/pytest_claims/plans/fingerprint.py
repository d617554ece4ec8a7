"""Hashes of a claim's body, and of each definition of the suite that the body reaches."""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.source import Import, SourceFile, imports_in
from pytest_claims.plans.syntax import Function, Reference, references, serialise

Name = tuple[Path, str]  # a top-level name of one of the suite's files

_CHUNK = 1 << 20
_DIGITS = 16


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:_DIGITS]


def file_digest(path: Path) -> str:
    """Hash a file, or a folder's visible files. A text file's line ends do not count."""
    if path.is_dir():
        names = [file.relative_to(path) for file in path.rglob("*") if file.is_file()]
        visible = [n for n in names if not any(p.startswith((".", "__pycache__")) for p in n.parts)]
        return digest({name.as_posix(): file_digest(path / name) for name in visible})
    with path.open("rb") as raw:
        is_binary = b"\0" in raw.read(_CHUNK)
    hashed = hashlib.sha256()
    with path.open(encoding="latin-1", newline="" if is_binary else None) as file:
        while chunk := file.read(_CHUNK):
            hashed.update(chunk.encode("latin-1"))
    return hashed.hexdigest()[:_DIGITS]


@dataclass(frozen=True)
class Fingerprint:
    hashes: dict[str, str]  # by label: `body`, `constant K`, `helper f in fixtures/x.py`...
    words: frozenset[str]  # every outside name that the code uses, such as `Rate`


@dataclass(frozen=True)
class _Definition:
    kind: str
    digest: str
    reaches: frozenset[Name]
    words: frozenset[str]


class Fingerprinter:
    """Follows names through the files of the claims in `folder`, parsing each file once.

    Imports are resolved by looking in `folder` and its parents up to `root`, never in
    `sys.path`, so the result does not depend on what is installed or already imported.
    """

    def __init__(self, folder: Path, root: Path) -> None:
        self._root = root
        self._bases = [base for base in (folder, *folder.parents) if base.is_relative_to(root)]
        self._sources: dict[Path, SourceFile] = {}
        self._definitions: dict[Name, _Definition] = {}

    def source(self, path: Path) -> SourceFile:
        if path not in self._sources:
            self._sources[path] = SourceFile(path)
        return self._sources[path]

    def body(self, path: Path, qualified_name: Reference) -> ast.stmt:
        if found := self.source(path).definition(qualified_name):
            return found
        raise ClaimsError(f"{path.name} must define {qualified_name[-1]} with a `def` of its own.")

    def owns(self, path: Path, module_name: str) -> bool:
        """Whether a loaded module is one of the suite's own files."""
        place, rest = self._locate(path, Import(tuple(module_name.split("."))))
        importable = place is not None and not rest and path.is_relative_to(self._root)
        return importable or path.parent in self._bases

    def fingerprint(
        self, path: Path, qualified_name: Reference, fixtures: Iterable[Name] = ()
    ) -> Fingerprint:
        body = self._define(path, [self.body(path, qualified_name)])
        hashes, words = {"body": body.digest}, set(body.words)
        fixtures = {name for file, fixture in fixtures for name in self._follow(file, (fixture,))}
        classes = {(path, name) for name in qualified_name[:-1][:1]}
        pending, seen = set(body.reaches) | fixtures | classes, set()
        while pending:
            seen.add(name := pending.pop())
            if name not in self._definitions:
                statements = self.source(name[0]).statements.get(name[1], [])
                self._definitions[name] = self._define(name[0], statements)
            definition = self._definitions[name]
            kind = "fixture" if name in fixtures else definition.kind
            place = "" if name[0] == path else f" in {name[0].relative_to(self._root).as_posix()}"
            hashes[f"{kind} {name[1]}{place}"] = definition.digest
            words |= definition.words
            pending |= definition.reaches - seen
        return Fingerprint(hashes, frozenset(words))

    def _define(self, path: Path, statements: list[ast.stmt]) -> _Definition:
        inner = imports_in(node for statement in statements for node in ast.walk(statement))
        imports = self.source(path).imports | inner
        reaches: set[Name] = set()
        origins = {}
        used = {name for statement in statements for name in references(statement)}
        for reference in used:
            head, rest = reference[0], reference[1:]
            reaches.update(self._follow(path, reference))
            for imported in inner.get(head, []):
                reaches.update(self._follow_import(path, imported, rest, frozenset()))
            if head in imports:
                origins[head] = sorted({_origin(imported) for imported in imports[head]})
        is_code = any(isinstance(each, Function | ast.ClassDef) for each in statements[:1])
        content = digest([serialise(statements), origins])
        words = frozenset(word for reference in used for word in reference)
        return _Definition("helper" if is_code else "constant", content, frozenset(reaches), words)

    def _follow(
        self, path: Path, reference: Reference, trail: frozenset[Any] = frozenset()
    ) -> Iterator[Name]:
        """The definitions that a dotted name may mean in a file. An empty one means them all."""
        source = self.source(path)
        step = (path, reference[:1])
        if step in trail:
            return
        trail |= {step}
        if not reference:
            for name in source.statements.keys() | source.imports.keys():
                yield from self._follow(path, (name,), trail)
            return
        if reference[0] in source.statements:
            yield path, reference[0]
        for imported in source.imports.get(reference[0], []):
            yield from self._follow_import(path, imported, reference[1:], trail)
        for imported in source.imports.get("*", []):
            yield from self._follow_import(path, imported, reference, trail)

    def _follow_import(
        self, importer: Path, imported: Import, rest: Reference, trail: frozenset[Any]
    ) -> Iterator[Name]:
        place, rest = self._locate(importer, Import(imported.target + rest, imported.level))
        if place is None:
            return
        for file in (place / "__init__.py", place.with_suffix(".py")):
            if file.is_file():
                yield from self._follow(file, rest, trail)
        # A package may export a function under the name of the module that defines it.
        package = place.parent / "__init__.py"
        if package.is_file() and package.is_relative_to(self._root):
            yield from self._follow(package, (place.name, *rest), trail)

    def _locate(self, importer: Path, imported: Import) -> tuple[Path | None, Reference]:
        """The module or package (without suffix) that holds a name, and the rest of the name."""
        target = imported.target
        if imported.level:
            place = importer.parents[imported.level - 1]
        else:
            homes = [base for base in self._bases if _is_module(base / target[0])]
            if not homes or target[0] == "pytest_claims":
                return None, ()
            place = homes[0]
        while target and _is_module(place / target[0]):
            place, target = place / target[0], target[1:]
        return (place, target) if place.is_relative_to(self._root) else (None, ())


def _is_module(place: Path) -> bool:
    # Names are compared as listed, because some file systems ignore case.
    if not (place.is_dir() or place.with_suffix(".py").is_file()):
        return False
    return any(entry.name in (place.name, f"{place.name}.py") for entry in place.parent.iterdir())


def _origin(imported: Import) -> str:
    # This package offers a name in several places, and which one is used changes nothing.
    target = imported.target
    return ".".join((target[0], target[-1]) if target[:1] == ("pytest_claims",) else target)
