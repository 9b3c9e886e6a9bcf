"""The one way in which pyspark's classes are changed."""

import inspect
from collections.abc import Callable

_OF_EVERY_CLASS = {*vars(type("Empty", (), {})), "__annotations__", "__firstlineno__", "__static_attributes__"}


def _keep_docstring(member: object, replaced: object) -> None:
    """`help()` is to show pyspark's text."""
    if inspect.isfunction(member) and inspect.isfunction(replaced) and replaced.__doc__:
        member.__doc__ = replaced.__doc__


def patches(target: type) -> Callable[[type], type]:
    """Puts the members of the class that it decorates into `target`."""

    def apply(source: type) -> type:
        for name, member in vars(source).items():
            if name not in _OF_EVERY_CLASS:
                _keep_docstring(member, vars(target).get(name))
                setattr(target, name, member)
        return source

    return apply
