"""Finds the plugins that the operator named or installed, and checks their hooks."""

import contextlib
import difflib
import importlib
import importlib.metadata
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from crawlstream.agents.plugins.calls import describe
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.plugins import HOOKS, Plugin

GROUP = "crawlstream.plugins"
# Too unlike a hook's name to be found by spelling.
_MEANT = {"filter": "filter_url", "score": "score_url", "process": "process_page", "process_item": "process_page"}


class Loaded(NamedTuple):
    name: str
    hooks: dict[str, Callable[..., Any]]


class _UnfitError(Exception):
    pass


def load(names: Sequence[str]) -> list[Loaded]:
    """The named ones in their order, then the installed ones by name. Each is made once."""
    points = sorted(importlib.metadata.entry_points(group=GROUP), key=lambda point: (point.name, point.value))
    wanted = [(name, name) for name in names] + [(point.name, f"{point.module}:{point.attr or ''}") for point in points]
    loaded: list[Loaded] = []
    met: set[object] = set()
    for name, reference in wanted:
        try:
            with _found(reference) as (module, attribute):
                target = _attribute(module, attribute)
                file = getattr(module, "__file__", None)
                marks = {id(target), (os.path.realpath(file) if file else module.__name__, attribute)}
                if not marks & met:
                    loaded.append(Loaded(name, _hooks(target() if inspect.isclass(target) else target)))
                met |= marks
        except (Exception, SystemExit) as error:
            why = str(error) if isinstance(error, _UnfitError) else describe(error)
            label = name if name == reference else f"{name} (the entry point {reference.rstrip(':')})"
            raise InputError(f"The plugin {label} cannot be loaded: {why}") from error
    return loaded


@contextlib.contextmanager
def _found(reference: str) -> Iterator[tuple[ModuleType, str]]:
    place, _, attribute = reference.rpartition(":") if ":" in reference else (reference, "", "")
    if place.endswith(".py"):
        path = Path(place).expanduser().resolve()
        if not path.is_file():
            raise _UnfitError(f"there is no file {path}")
        with _searching(path.parent):
            yield _from_file(path), attribute
        return
    if not all(part.isidentifier() for part in place.replace("-", "_").split(".")):
        raise _UnfitError("write module:name or path/to/file.py:name")
    top = place.partition(".")[0]
    installed = top in sys.modules or importlib.util.find_spec(top)
    with contextlib.nullcontext() if installed else _searching(Path.cwd()):
        if not (installed or importlib.util.find_spec(top)):
            raise _UnfitError(f"no module {top} is installed or in {Path.cwd()}")
        try:
            module = importlib.import_module(place)
        except ModuleNotFoundError as error:
            if error.name != place or attribute:
                raise
            raise _UnfitError(
                f"there is no such module. For a name in one, write {':'.join(place.rsplit('.', 1))}"
            ) from None
        yield module, attribute


@contextlib.contextmanager
def _searching(folder: Path) -> Iterator[None]:
    """Last, and only while the plugin loads, so that no file there stands in for another module."""
    sys.path.append(entry := str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = [other for other in sys.path if other is not entry]


def _from_file(path: Path) -> ModuleType:
    """Under its own name if that leads to it, so that its neighbours and `module:name` get the same module."""
    name = path.stem
    if name.isidentifier() and name != "__main__":
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve() == path:
            return importlib.import_module(name)
    name = f"<plugin {path}>".replace(".", "_")
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _attribute(module: ModuleType, attribute: str) -> object:
    try:
        return reduce(getattr, attribute.split("."), module) if attribute else module
    except AttributeError:
        file, local = getattr(module, "__file__", None), Path(f"{module.__name__}.py")
        hidden = local.is_file() and not (file and os.path.realpath(file) == os.path.realpath(local))
        hint = f". For the file in this folder, write ./{local}:{attribute}" if hidden else ""
        raise _UnfitError(f"{file or module.__name__} has no {attribute}{hint}") from None


def _hooks(plugin: object) -> dict[str, Callable[..., Any]]:
    if inspect.isfunction(plugin) and plugin.__name__ in HOOKS:
        found: dict[str, Any] = {plugin.__name__: plugin}
    else:
        found = {
            name: hook
            for name in HOOKS
            if (hook := getattr(plugin, name, None)) is not None
            and getattr(hook, "__func__", None) is not getattr(Plugin, name)
        }
        _check_spelling(plugin, [name for name in HOOKS if name not in found])
    if not found:
        own = (
            [name for name, each in vars(plugin).items() if _is_own_class(plugin, each)]
            if inspect.ismodule(plugin)
            else []
        )
        hint = f". For its class, add :{own[0]}" if own else ""
        raise _UnfitError(f"it has none of the hooks {', '.join(HOOKS)}{hint}")
    for name, hook in found.items():
        arguments = list(inspect.signature(getattr(Plugin, name)).parameters)[1:]
        try:
            inspect.signature(hook, follow_wrapped=False).bind(*arguments)
        except TypeError:
            raise _UnfitError(f"its {name} must be callable as {name}({', '.join(arguments)})") from None
        except ValueError:  # one written in C may have no signature
            pass
    if "fetch" in found and not is_async(inspect.unwrap(found["fetch"], stop=is_async)):
        raise _UnfitError("its fetch must be an `async def`, since it awaits send(request)")
    return found


def _is_own_class(module: ModuleType, member: object) -> bool:
    return (
        inspect.isclass(member)
        and member.__module__ == module.__name__
        and any(hasattr(member, each) for each in HOOKS)
    )


def is_async(hook: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(hook) or inspect.iscoroutinefunction(type(hook).__call__)


def _check_spelling(plugin: object, missing: list[str]) -> None:
    for name in dir(plugin):
        member = inspect.getattr_static(plugin, name, None)
        if name.startswith("_") or name in HOOKS or not inspect.isroutine(member):
            continue
        if inspect.ismodule(plugin) and member.__module__ != plugin.__name__:
            continue
        for meant in [_MEANT[name]] if name in _MEANT else difflib.get_close_matches(name.lower(), HOOKS, 1, 0.8):
            if meant in missing:
                raise _UnfitError(f"{name} is not a hook. Name it {meant}, or _{name} if it is not meant as one")
