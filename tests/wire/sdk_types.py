"""Walks a request's body along the `TypedDict` that the vendor's SDK declares for it."""

import collections.abc
import functools
import types
import typing
from typing import Any

import typing_extensions
from anthropic.types import message_create_params
from anthropic.types.beta import message_create_params as beta_message_create_params
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params

WRAPPERS = (typing_extensions.Required, typing_extensions.NotRequired, typing.Annotated)


def request_type(path: str, uses_beta: bool) -> Any:
    if path.endswith("/messages"):
        return (beta_message_create_params if uses_beta else message_create_params).MessageCreateParamsStreaming
    if path.endswith("/responses"):
        return response_create_params.ResponseCreateParamsStreaming
    return completion_create_params.CompletionCreateParamsStreaming


def faults(value: Any, expected: Any, path: str = "body") -> list[str]:
    """Lists the unknown keys, missing keys and wrong values in `value`."""
    origin, arguments = typing.get_origin(expected), typing.get_args(expected)
    if expected in (Any, object):
        return []
    if isinstance(expected, typing_extensions.TypeAliasType):
        return faults(value, expected.__value__, path)
    if origin in WRAPPERS:
        return faults(value, arguments[0], path)
    if origin in (typing.Union, types.UnionType):
        return min((faults(value, each, path) for each in arguments), key=lambda found: distance(found, path))
    if origin in (typing.Literal, typing_extensions.Literal):
        return [] if value in arguments else [f"{path}: {value!r} is not one of {arguments}"]
    if typing_extensions.is_typeddict(expected) and isinstance(value, dict):
        return table_faults(value, expected, path)
    if origin in (dict, collections.abc.Mapping) and isinstance(value, dict):
        return [fault for key, item in value.items() for fault in faults(item, arguments[1], f"{path}.{key}")]
    if origin not in (None, dict, collections.abc.Mapping) and isinstance(value, list):
        return [fault for index, item in enumerate(value) for fault in faults(item, arguments[0], f"{path}[{index}]")]
    if type(value) is expected or (type(value), expected) == (int, float):
        return []
    return [f"{path}: expected {getattr(expected, '__name__', expected)}, not {type(value).__name__}"]


def table_faults(value: dict[str, Any], expected: Any, path: str) -> list[str]:
    fields = fields_of(expected)
    required = [key for key, hint in fields.items() if typing.get_origin(hint) is typing_extensions.Required]
    found = [f"{path}: lacks `{key}` of {expected.__name__}" for key in required if key not in value]
    for key, item in value.items():
        if key in fields:
            found += faults(item, fields[key], f"{path}.{key}")
        else:
            found.append(f"{path}: `{key}` is no key of {expected.__name__}")
    return found


@functools.cache
def fields_of(expected: Any) -> dict[str, Any]:
    return typing_extensions.get_type_hints(expected, include_extras=True)


def distance(found: list[str], path: str) -> tuple[bool, int]:
    """Ranks the members of a union, so that the faults that are reported are those of the member that was meant."""
    is_other_kind = any(fault.startswith((f"{path}: expected", f"{path}.type:", f"{path}.role:")) for fault in found)
    return is_other_kind, len(found)
