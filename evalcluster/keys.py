"""This module computes the hashes that serve as keys for stored calls and other records.

The way that values are encoded and hashed must never change, or existing stores would stop
matching.
"""

import hashlib
import json
import re
from typing import Any


def _fields_of(value: Any) -> Any:
    return value.hashed_fields() if hasattr(value, "hashed_fields") else vars(value)


_encode = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), default=_fields_of, check_circular=False
).encode


def digest(*parts: object) -> str:
    """Return a 128-bit hash, in hexadecimal, of JSON values and dataclasses."""
    return hashlib.blake2b(_encode(parts).encode(), digest_size=16).hexdigest()


def recorded_name(component: object) -> str:
    """Return the name under which a format or a probe is recorded in MLflow and in trained models.

    A plug-in is recorded under the name of its class. A built-in class is recorded without the
    suffix of its name, so `VerbosityProbe` is "Verbosity" and `JsonFormat` is "Json".
    """
    cls = type(component)
    if cls.__module__.startswith("evalcluster."):
        return re.sub(r"\B(Format|Probe)$", "", cls.__name__)
    return cls.__name__


def recorded_repr(component: object) -> str:
    """Return the `repr` of a format or a probe, with its recorded name in place of its class's."""
    return repr(component).replace(type(component).__name__, recorded_name(component), 1)
