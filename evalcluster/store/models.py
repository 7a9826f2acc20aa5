"""The file `store/models.json` records which stored calls belong to which model."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Refresh:
    """A refresh is a new set of one model's replies, which `refresh=true` began."""

    #: The set's calls are stored under this hash.
    fingerprint: str
    #: This time is in seconds since 1970.
    began: float
    #: Whether a run has since ended with none of its calls left to make.
    finished: bool = False


@dataclass(frozen=True, kw_only=True)
class KnownModels:
    """This record holds what the store has learnt about its models, beyond their settings."""

    #: This maps the identity of a served model's settings to the latest listing by its server.
    listings: dict[str, str] = field(default_factory=dict)
    #: This maps a model's identity to the hash under which its calls are stored, if that differs.
    adopted: dict[str, str] = field(default_factory=dict)
    #: These earlier hashes have been tied to one set of weights, so no other model may adopt them.
    claimed: list[str] = field(default_factory=list)
    #: This maps a model's identity to its latest refresh.
    refreshes: dict[str, Refresh] = field(default_factory=dict)
