"""A digest of the code behind a user's "module:Class", found without importing it.

It covers the class, what the class uses in its module, and what that uses in neighbouring modules.
So an edit to a helper changes it, and a new comment or an unrelated class does not.
"""

import ast
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path

from spanreader import storage

_EVERYTHING = "*"
_MAIN_GUARD = "if __name__ == '__main__':"


class SourceCode:
    """`folders` are searched after `sys.path`, as they are when the class is imported."""

    def __init__(self, target: str, folders: Sequence[Path]) -> None:
        module, _, name = target.partition(":")
        self._statements: dict[str, dict[int, str]] = {}  # by module and position
        self._followed: set[tuple[str, str]] = set()
        places = [*sys.path, *map(str, folders)]
        self._root = next((place for place in places if _file_of(module, place)), None)
        self._top = module.partition(".")[0]
        self.is_installed = Path(self._root or "").name.endswith("-packages")
        self._follow(module, name.partition(".")[0])

    @property
    def modules(self) -> list[str]:
        return list(self._statements)

    @property
    def digest(self) -> str | None:
        """None if the module has no source file."""
        code = {name: [x[n] for n in sorted(x)] for name, x in self._statements.items()}
        return storage.digest(code) if code else None

    def _follow(self, module: str, name: str) -> None:
        if self._root is None or (module, name) in self._followed:
            return
        self._followed.add((module, name))
        top = module.partition(".")[0]
        is_other_library = self.is_installed and top != self._top
        if top in ("spanreader", "__main__") or is_other_library:
            return
        if not (file := _file_of(module, self._root)):
            return
        kept = self._statements.setdefault(module, {})
        try:
            body = ast.parse(file.read_bytes()).body
        except (SyntaxError, ValueError):  # Importing it will report the fault.
            kept[0] = storage.file_digest(file)
            return
        package = module if file.stem == "__init__" else module.rpartition(".")[0]
        for position, statement in enumerate(_one_import_each(body)):
            defined, code = _defined_name(statement), ast.unparse(statement)
            is_needed = defined in (name, None, _EVERYTHING) or name == _EVERYTHING
            if not is_needed or position in kept or code.startswith(_MAIN_GUARD):
                continue
            kept[position] = code
            for node in ast.walk(statement):
                for used in _uses(node, module, package):
                    self._follow(*used)


def _file_of(module: str, root: str) -> Path | None:
    places, origin = [root], None
    for part in module.split("."):
        if not (part and (spec := PathFinder.find_spec(part, places))):
            return None
        places, origin = [str(Path(places[0], part))], spec.origin
    return Path(origin) if origin and origin.endswith(".py") else None


def _one_import_each(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """A module's statements, without its docstring."""
    for statement in body:
        match statement:
            case ast.Import(names):
                yield from (ast.Import([alias]) for alias in names)
            case ast.ImportFrom(module, names, level):
                yield from (ast.ImportFrom(module, [alias], level) for alias in names)
            case ast.Expr(ast.Constant()):
                pass
            case _:
                yield statement


def _defined_name(statement: ast.stmt) -> str | None:
    """None for a statement that may have any effect, and so always counts."""
    match statement:
        case ast.ClassDef(name) | ast.FunctionDef(name):
            return name
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
        case ast.Import([alias]) | ast.ImportFrom(_, [alias]):
            return alias.asname or alias.name.partition(".")[0]
    return None


def _uses(node: ast.AST, module: str, package: str) -> Iterator[tuple[str, str]]:
    """Each module and name to which the node refers."""
    depth = package.count(".") + 1 if package else 0
    match node:
        case ast.Name(name):
            yield module, name
        case ast.Import(names):
            yield from ((alias.name, _EVERYTHING) for alias in names)
        case ast.ImportFrom(source, names, level) if level <= depth:
            source = resolve_name("." * level + (source or ""), package)
            for alias in names:
                yield source, alias.name
                yield f"{source}.{alias.name}", _EVERYTHING
