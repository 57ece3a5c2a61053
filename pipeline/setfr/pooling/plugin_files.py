"""A plug-in's file and the modules beside it that it imports: finding them, and running them. Imports nothing heavy."""

import ast
import builtins
import hashlib
import sys
import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from setfr.errors import InputError

_LOADING = threading.RLock()
_MAIN = "__plugin__"


def plugin_sources(path: str) -> dict[Path, bytes]:
    """The file, and each `NAME.py` or package beside it that an `import` statement leads to, directly or not."""
    folder, waiting = Path(path).parent, [Path(path)]
    sources: dict[Path, bytes] = {}
    while waiting:
        if (file := waiting.pop()) in sources:
            continue
        try:
            sources[file] = file.read_bytes()
        except OSError as error:
            raise InputError(f"{file}: cannot read the plug-in ({error.strerror}). Check the path.") from error
        for name in _imports(sources[file]):
            if (folder / name / "__init__.py").is_file():
                waiting += sorted((folder / name).rglob("*.py"))
            elif (module := folder / f"{name}.py").is_file():
                waiting.append(module)
    return sources


def load_module(path: str) -> ModuleType:
    """Run the file once for each content that it and its helpers have had. Bytecode caches can miss a quick edit."""
    sources = plugin_sources(path)
    package = "setfr_plugin_" + hashlib.sha256(repr(list(sources.items())).encode()).hexdigest()[:16]
    with _LOADING:
        if package not in sys.modules:
            sys.meta_path.insert(0, _Importer(package, Path(path), sources))
        return import_module(f"{package}.{_MAIN}")


@lru_cache(maxsize=64)
def _imports(source: bytes) -> list[str]:
    """The first part of every imported name. Nothing if the source is broken, which loading it will report."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []
    names = []
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module:
            names.append(node.module)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names += [alias.name for alias in node.names]
    return [name.partition(".")[0] for name in names]


class _Importer(MetaPathFinder, Loader):
    """Serves the sources as a package of their own, so that two plug-ins may each have a `helpers.py`."""

    def __init__(self, package: str, main: Path, sources: dict[Path, bytes]) -> None:
        self._package, self._sources = package, sources
        self._files, self._packages = {f"{package}.{_MAIN}": main}, {package}
        for file in sources.keys() - {main}:
            parts = file.relative_to(main.parent).with_suffix("").parts
            self._files[".".join([package, *parts]).removesuffix(".__init__")] = file
            self._packages.add(".".join([package, *parts[:-1]]))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        known = name in self._files or name in self._packages
        return ModuleSpec(name, self, is_package=name in self._packages) if known else None

    def exec_module(self, module: ModuleType) -> None:
        if file := self._files.get(module.__name__):
            vars(module).update(__file__=str(file), __builtins__=vars(builtins) | {"__import__": self._import})
            exec(compile(self._sources[file], str(file), "exec", dont_inherit=True), vars(module))

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        top = f"{self._package}.{name.partition('.')[0]}"
        if level or top not in self._files:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self._package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[top]
