"""The one way in which pyspark's classes are changed."""

from collections.abc import Callable

_OF_EVERY_CLASS = {*vars(type("Empty", (), {})), "__annotations__", "__firstlineno__", "__static_attributes__"}


def patches(target: type) -> Callable[[type], type]:
    """Puts the members of the class that it decorates into `target`."""

    def apply(source: type) -> type:
        for name, member in vars(source).items():
            if name not in _OF_EVERY_CLASS:
                setattr(target, name, member)
        return source

    return apply
