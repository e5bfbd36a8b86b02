"""Prints, as JSON, the public names of whichever crawlstream Python imports.

Its one argument is a file with the text of a release's manual and examples, which says what is public beside `__all__`.
test_names.py runs it once on the release and once on today's code.
"""

import inspect
import json
import pkgutil
import re
import sys
from pathlib import Path

import click

import crawlstream
import crawlstream.plugins
from crawlstream.cli import cli

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_PROTOCOL_METHODS = ("__enter__", "__exit__", "__aenter__", "__aexit__", "__iter__", "__next__")
_MADE_ONLY_BY_CRAWLSTREAM = (crawlstream.Job, crawlstream.AsyncJob, crawlstream.Extraction)

offered = set()
required = {}  # for each callable, the arguments that a caller must give


def list_arguments(path, function):
    required[path] = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in _VARIADIC:
            offered.add(f"{path}({parameter.kind.description})")
            continue
        offered.add(f"{path}({parameter.name}=)")
        if parameter.kind in _POSITIONAL:
            offered.add(f"{path}({parameter.name} at {position})")
        if parameter.default is parameter.empty:
            required[path].append(parameter.name)


def list_class(path, cls):
    for base in cls.__mro__:
        if base.__module__ == "builtins" or base.__name__ in crawlstream.__all__:
            offered.add(f"{path} is a {base.__name__}")
        offered.update(f"{path}.{field}" for field in inspect.get_annotations(base) if not field.startswith("_"))
    if inspect.isfunction(cls.__init__) and cls not in _MADE_ONLY_BY_CRAWLSTREAM:
        list_arguments(path, cls)
    for name, member in inspect.getmembers(cls):
        if not name.startswith("_") or name in _PROTOCOL_METHODS:
            list_object(f"{path}.{name}", member)


def list_object(path, found):
    offered.add(path)
    if inspect.isclass(found):
        list_class(path, found)
    elif inspect.isfunction(found):
        offered.add(f"{path} is {'async' if inspect.iscoroutinefunction(found) else 'not async'}")
        list_arguments(path, found)


def list_exports():
    for module in (crawlstream, crawlstream.plugins):
        for name in module.__all__:
            list_object(f"{module.__name__}.{name}", getattr(module, name))


def resolve(path):
    """None for what only looks like an import path, such as a file name or a span's attribute."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        return None


def list_import_paths(text):
    for module, names in re.findall(r"from (crawlstream[\w.]*) import (.+)", text):
        for name in names.split(", "):
            if found := resolve(f"{module}.{name}"):
                list_object(f"{module}.{name}", found)
    for path in set(re.findall(r"\bcrawlstream(?:\.\w+)+", text)):
        if resolve(path):
            offered.add(path)
            list_documented_members(path, text)


def list_documented_members(module, text):
    """Those that the text calls, as in `Fetcher(wrap=...)`, and the records' dataclasses."""
    for name, arguments in re.findall(r"\b([A-Z]\w+)\(([^()]*)\)", text):
        if found := resolve(f"{module}.{name}"):
            offered.add(f"{module}.{name}")
            for keyword in re.findall(r"(\w+)=", arguments):
                if keyword in inspect.signature(found).parameters:
                    offered.add(f"{module}.{name}({keyword}=)")
    if module == "crawlstream.schemas.records":
        for name, found in vars(resolve(module)).items():
            if hasattr(found, "__dataclass_fields__") and not name.startswith("_"):
                list_object(f"{module}.{name}", found)


def list_commands():
    context = click.Context(cli, **cli.context_settings)
    commands = {f"crawlstream {name}": cli.get_command(context, name) for name in cli.list_commands(context)}
    for path, command in ({"crawlstream": cli} | commands).items():
        offered.add(path)
        required[path] = []
        for parameter in command.get_params(click.Context(command, context)):
            is_flag = isinstance(parameter, click.Option)
            # A flag that is hidden from --help counts too, since an old name may be kept in that way.
            names = [*parameter.opts, *parameter.secondary_opts] if is_flag else ["ARGUMENT"]
            for name in names:
                offered.add(f"{path} {name}")
                offered.update(f"{path} {name} {choice}" for choice in getattr(parameter.type, "choices", ()))
            if parameter.required:
                required[path].append(names[0])


if __name__ == "__main__":
    list_exports()
    list_import_paths(Path(sys.argv[1]).read_text())
    list_commands()
    print(json.dumps({"offered": sorted(offered), "required": required}))
