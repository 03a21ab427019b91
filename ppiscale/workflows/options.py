"""Checks a command's options, as a file gives them, against the function of that command."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, get_type_hints

import pandas as pd
import pydantic

from ppiscale.errors import InputError, some
from ppiscale.settings.base import flatten, hint

_LENIENT = pydantic.ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)


def check_keys(given: Collection[str], known: Collection[str], required: Collection[str], where: str) -> None:
    for key in given:
        if key not in known:
            cure = "Settings go under `set:`." if "." in key and "set" in known else hint(key, known)
            raise InputError(f"{where} has no option {key!r}. {cure or f'It takes {some(known, len(known))}.'}")
    if missing := [key for key in required if key not in given]:
        raise InputError(f"{where} needs {some(missing)}. Add a line `{missing[0]}: ...`.")


def checked_options(
    function: Callable[..., Any], given: Any, overrides: Mapping[str, Any], where: str, without: Collection[str] = ()
) -> dict[str, Any]:
    """`given` as keyword arguments. An override whose name is no option is a setting, and joins `set`."""
    if not isinstance(given, Mapping):
        raise InputError(f"{where} must hold `option: value` lines.")
    parameters = {name: each for name, each in inspect.signature(function).parameters.items() if name not in without}
    options = {str(key).lstrip("-").replace("-", "_"): value for key, value in given.items() if value is not None}
    settings = _settings(options.pop("set", {}), where)
    for key, value in overrides.items():
        (options if key in parameters else settings)[key] = value
    options |= {"set": settings} if settings else {}
    check_keys(options, parameters, [name for name, each in parameters.items() if each.default is each.empty], where)
    types = get_type_hints(function, localns={"pd": pd})
    for key, value in options.items():
        try:
            valid = pydantic.TypeAdapter(types[key], config=_LENIENT).validate_python(value)
            options[key] = list(valid) if isinstance(valid, Iterator) else valid  # an `Iterable` is checked lazily
        except pydantic.ValidationError as error:
            raise InputError(f"{where}: `{key}` is {value!r}. {error.errors()[0]['msg']}.") from None
    return options


def _settings(given: Any, where: str) -> dict[str, Any]:
    """From a mapping, or from `key=value` texts as on the command line."""
    if isinstance(given, Mapping):
        return dict(flatten(given))
    texts = given if isinstance(given, list) else [given]
    if not all(isinstance(text, str) and "=" in text for text in texts):
        raise InputError(f"{where}: `set` is {given!r}. Write `setting: value` lines under it.")
    return {key.strip(): value.strip() for key, _, value in (text.partition("=") for text in texts)}
