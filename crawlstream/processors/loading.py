"""Finds the processor that a command names."""

import contextlib
import inspect
from collections.abc import Iterator

from crawlstream.agents.plugins.loading import cause_of, imported_object
from crawlstream.processors.definition import Processor
from crawlstream.schemas.errors import InputError


@contextlib.contextmanager
def loaded_processor(reference: str) -> Iterator[Processor]:
    """Takes `module:name` or `path/to/file.py:name`. Its folder stays importable for the `with` block.

    The name may be left out if the module has only one processor. Raises InputError.
    """
    with contextlib.ExitStack() as stack:
        try:
            found = _processor_in(stack.enter_context(imported_object(reference)))
        except (Exception, SystemExit) as error:
            assert error.__traceback__ is not None
            error.__traceback__ = error.__traceback__.tb_next  # or this frame would be named as the user's
            cause = str(error) if isinstance(error, InputError) else cause_of(error)
            raise InputError(f"The processor {reference} cannot be loaded: {cause}") from error
        yield found


def _processor_in(target: object) -> Processor:
    if isinstance(target, Processor):
        return target
    if not inspect.ismodule(target):
        raise InputError('it lacks a decorator such as @processor("my-name", reads="pages")')
    found = {name: member for name, member in vars(target).items() if isinstance(member, Processor)}
    if not found:
        raise InputError("it has no function with @processor")
    if len(found) > 1:
        raise InputError(f"it has several. Add one of {', '.join(':' + name for name in found)}")
    return next(iter(found.values()))
