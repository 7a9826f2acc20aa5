"""Stable hashes. Stores are keyed by them, so this encoding may never change."""

import hashlib
import json

_encode = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), default=vars, check_circular=False
).encode


def digest(*parts: object) -> str:
    """128 bits, in hex, of JSON values and dataclasses."""
    return hashlib.blake2b(_encode(parts).encode(), digest_size=16).hexdigest()
