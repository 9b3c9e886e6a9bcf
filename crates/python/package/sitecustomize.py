"""Python imports this as it starts, and so does each Python that the program starts in turn."""

import importlib.machinery
import importlib.util
import os
import sys

from firesteel_launcher import importing

importing.watch_for_pyspark()

# This module hides any other of its name, such as Debian's.
_later_paths = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", _later_paths)
if _hidden is not None and _hidden.loader is not None:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
