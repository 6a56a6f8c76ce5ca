"""Groups of options that several commands share."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any

import typer


def option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


def with_options[Result](
    name: str, group: Callable[..., Any]
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Give a command the options of `group` in place of its parameter `name`, which gets what `group` returns."""

    def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters)

    def decorate(command: Callable[..., Result]) -> Callable[..., Result]:
        shared = parameters_of(group)

        @functools.wraps(command)
        def run(**given: Any) -> Result:
            chosen = group(**{key: given.pop(key) for key in shared})
            return command(**{name: chosen}, **given)

        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for own in parameters_of(command).values()
            for parameter in (shared.values() if own.name == name else [own])
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
