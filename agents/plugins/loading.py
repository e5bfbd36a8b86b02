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
# Wrong names for hooks that are too unlike the right ones for difflib to match.
_COMMON_MISNAMES = {
    "filter": "filter_url",
    "score": "score_url",
    "process": "process_page",
    "process_item": "process_page",
}


class LoadedPlugin(NamedTuple):
    """A plugin that is ready to use: its name in messages, and its hooks by their names."""

    name: str
    hooks: dict[str, Callable[..., Any]]


class _InvalidPluginError(Exception):
    """The plugin cannot be found, or its hooks are wrong. The message tells the operator what to fix."""


def load(names: Sequence[str]) -> list[LoadedPlugin]:
    """Loads the named plugins in their order, and then the installed ones by name. Raises InputError.

    A plugin that is given twice, even in different spellings, is loaded once.
    """
    points = sorted(importlib.metadata.entry_points(group=GROUP), key=lambda point: (point.name, point.value))
    wanted = [(name, name) for name in names]
    wanted += [(point.name, f"{point.module}:{point.attr or ''}") for point in points]
    loaded: list[LoadedPlugin] = []
    seen: set[object] = set()
    for name, reference in wanted:
        try:
            with _imported(reference) as (module, attribute):
                target = _get_attribute(module, attribute)
                file = getattr(module, "__file__", None)
                source = os.path.realpath(file) if file else module.__name__
                identities = {id(target), (source, attribute)}
                if seen.isdisjoint(identities):
                    plugin = target() if inspect.isclass(target) else target
                    loaded.append(LoadedPlugin(name, _hooks_of(plugin)))
                seen |= identities
        except (Exception, SystemExit) as error:
            label = name if name == reference else f"{name} (the entry point {reference.rstrip(':')})"
            raise InputError(f"The plugin {label} cannot be loaded: {cause_of(error)}") from error
    return loaded


@contextlib.contextmanager
def imported_object(reference: str) -> Iterator[object]:
    """Yields what a reference names, found as a plugin is. `cause_of` describes whatever that raises."""
    with _imported(reference) as (module, attribute):
        yield _get_attribute(module, attribute)


def cause_of(error: BaseException) -> str:
    return str(error) if isinstance(error, _InvalidPluginError) else describe(error)


@contextlib.contextmanager
def _imported(reference: str) -> Iterator[tuple[ModuleType, str]]:
    """Imports `module:name` or `path/to/file.py:name`, and yields the module and the name, which may be empty.

    The plugin's folder stays importable for the `with` block, so that its constructor can import its neighbours.
    """
    place = reference
    attribute = ""
    if ":" in reference:
        place, _, attribute = reference.rpartition(":")
    if place.endswith(".py"):
        path = Path(place).expanduser().resolve()
        if not path.is_file():
            raise _InvalidPluginError(f"there is no file {path}")
        with _on_sys_path(path.parent):
            yield _import_file(path), attribute
        return
    if not all(part.isidentifier() for part in place.replace("-", "_").split(".")):
        raise _InvalidPluginError("write module:name or path/to/file.py:name")
    top = place.partition(".")[0]
    installed = top in sys.modules or importlib.util.find_spec(top)
    with contextlib.nullcontext() if installed else _on_sys_path(Path.cwd()):
        if not (installed or importlib.util.find_spec(top)):
            raise _InvalidPluginError(f"no module {top} is installed or in {Path.cwd()}")
        try:
            module = importlib.import_module(place)
        except ModuleNotFoundError as error:
            if error.name != place or attribute:
                raise
            raise _InvalidPluginError(
                f"there is no such module. For a name in one, write {':'.join(place.rsplit('.', 1))}"
            ) from None
        yield module, attribute


@contextlib.contextmanager
def _on_sys_path(folder: Path) -> Iterator[None]:
    """Puts the folder last on sys.path, and only for a while, so that no file in it shadows another module."""
    entry = str(folder)
    sys.path.append(entry)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = [other for other in sys.path if other is not entry]


def _import_file(path: Path) -> ModuleType:
    """Imports a file, under its own name if that finds it, so that any other import of it gets the same module."""
    name = path.stem
    if name.isidentifier() and name != "__main__":
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve() == path:
            return importlib.import_module(name)
    name = f"<plugin {path}>".replace(".", "_")
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules[name] = module
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _get_attribute(module: ModuleType, attribute: str) -> object:
    try:
        return reduce(getattr, attribute.split("."), module) if attribute else module
    except AttributeError:
        file = getattr(module, "__file__", None)
        local = Path(f"{module.__name__}.py")
        # An installed module of the same name wins over a file in the working folder.
        is_shadowed = local.is_file() and not (file and os.path.realpath(file) == os.path.realpath(local))
        hint = f". For the file in this folder, write ./{local}:{attribute}" if is_shadowed else ""
        raise _InvalidPluginError(f"{file or module.__name__} has no {attribute}{hint}") from None


def _hooks_of(plugin: object) -> dict[str, Callable[..., Any]]:
    """The checked hooks of a plugin, which may be an object, a module, or one function that is named as a hook."""
    hooks: dict[str, Any] = {}
    if inspect.isfunction(plugin) and plugin.__name__ in HOOKS:
        hooks[plugin.__name__] = plugin
    else:
        for name in HOOKS:
            hook = getattr(plugin, name, None)
            is_inherited_default = getattr(hook, "__func__", None) is getattr(Plugin, name)
            if hook is not None and not is_inherited_default:
                hooks[name] = hook
        _check_spelling(plugin, [name for name in HOOKS if name not in hooks])
    if not hooks:
        raise _InvalidPluginError(f"it has none of the hooks {', '.join(HOOKS)}{_class_hint(plugin)}")
    for name, hook in hooks.items():
        _check_signature(name, hook)
    if "fetch" in hooks and not is_async(inspect.unwrap(hooks["fetch"], stop=is_async)):
        raise _InvalidPluginError("its fetch must be an `async def`, since it awaits send(request)")
    return hooks


def _check_signature(name: str, hook: Callable[..., Any]) -> None:
    arguments = list(inspect.signature(getattr(Plugin, name)).parameters)[1:]  # without self
    try:
        inspect.signature(hook, follow_wrapped=False).bind(*arguments)
    except TypeError:
        raise _InvalidPluginError(f"its {name} must be callable as {name}({', '.join(arguments)})") from None
    except ValueError:  # a function that is written in C may have no signature
        pass


def _class_hint(plugin: object) -> str:
    """Advice for an operator who named a module, when the hooks are in a class that it defines. Otherwise empty."""
    if not inspect.ismodule(plugin):
        return ""
    for name, member in vars(plugin).items():
        is_own_class = inspect.isclass(member) and member.__module__ == plugin.__name__
        if is_own_class and any(hasattr(member, hook) for hook in HOOKS):
            return f". For its class, add :{name}"
    return ""


def is_async(hook: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(hook) or inspect.iscoroutinefunction(type(hook).__call__)


def _check_spelling(plugin: object, missing: list[str]) -> None:
    """Refuses a function such as `filter_urls`, which looks meant as a missing hook and would never be called."""
    for name in dir(plugin):
        member = inspect.getattr_static(plugin, name, None)
        if name.startswith("_") or name in HOOKS or not inspect.isroutine(member):
            continue
        if inspect.ismodule(plugin) and member.__module__ != plugin.__name__:
            continue
        if name in _COMMON_MISNAMES:
            matches = [_COMMON_MISNAMES[name]]
        else:
            matches = difflib.get_close_matches(name.lower(), HOOKS, n=1, cutoff=0.8)
        for meant in matches:
            if meant in missing:
                raise _InvalidPluginError(
                    f"{name} is not a hook. Name it {meant}, or _{name} if it is not meant as one"
                )
