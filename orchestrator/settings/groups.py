"""Finds every group of settings, for the settings page and for `doctor`."""

import importlib
import pkgutil

import orchestrator.settings
from orchestrator.settings.base import SettingsGroup


def all_groups() -> list[type[SettingsGroup]]:
    """Every group of settings, by module and then in the order written."""
    names = [module.name for module in pkgutil.iter_modules(orchestrator.settings.__path__)]
    modules = [importlib.import_module(f"orchestrator.settings.{name}") for name in names]
    return [
        found
        for module in modules
        for found in vars(module).values()
        if isinstance(found, type) and SettingsGroup in found.__mro__[1:]
        if found.__module__ == module.__name__
    ]


def all_names() -> set[str]:
    return {field.upper() for group in all_groups() for field in group.model_fields}
