"""This module computes the hashes that serve as keys for stored calls and other records.

The way that values are encoded and hashed must never change, or existing stores would stop
matching.
"""

import hashlib
import json

_encode = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), default=vars, check_circular=False
).encode


def digest(*parts: object) -> str:
    """Return a 128-bit hash, in hexadecimal, of JSON values and dataclasses."""
    return hashlib.blake2b(_encode(parts).encode(), digest_size=16).hexdigest()
