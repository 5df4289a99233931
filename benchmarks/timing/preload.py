"""Imports every module of juntas, so that no benchmark times a lazy import."""

from importlib import import_module
from pkgutil import walk_packages

import juntas

for module in walk_packages(juntas.__path__, "juntas."):
    if module.name != "juntas.__main__":
        import_module(module.name)
