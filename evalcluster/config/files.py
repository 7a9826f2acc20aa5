"""This module uses Hydra to read evalcluster's built-in config files and the user's own."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from evalcluster.config.overrides import LIST_GROUPS, SINGLE_GROUPS
from evalcluster.errors import UsageError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has conf/ inside the package, and a checkout has conf/ beside the package.
SHIPPED = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def options(group: str, config_dir: Path | None) -> dict[str, Path]:
    """Return the YAML files of a Hydra config group, such as "model", keyed by file stem.

    A file in the user's `config_dir` replaces a built-in file of the same name.
    """
    roots = [SHIPPED, config_dir] if config_dir else [SHIPPED]
    return {path.stem: path for root in roots for path in sorted(root.glob(f"{group}/*.yaml"))}


def check_folder(config_dir: Path) -> None:
    """Raise a UsageError if Hydra would silently ignore the user's config folder, or a file in it.

    That happens if the folder is missing or holds no configs, or if a YAML file's name does not end
    in exactly `.yaml`.
    """
    if not config_dir.is_dir():
        raise UsageError(f"--config-dir: there is no folder {config_dir}.")
    groups = LIST_GROUPS + SINGLE_GROUPS
    found = [path for group in groups for path in sorted(config_dir.glob(f"{group}/*"))]
    if not found:
        raise UsageError(f"{config_dir} has no configs in {'/, '.join(groups)}/.")
    for path in found:
        if path.suffix != ".yaml" and path.suffix.lower() in (".yml", ".yaml"):
            raise UsageError(f"Rename {path} to {path.stem}.yaml, the only ending that is read.")


def check_option(path: Path, headed: bool) -> None:
    """Raise a UsageError unless a config file holds a YAML mapping.

    If `headed` is true, the settings must be nested under one key, which is the file's stem: the
    file `my_judge.yaml` has them under `my_judge:`. Only Hydra's `defaults` may stand beside it.
    """
    with _explain_read_errors(path):
        content = yaml.safe_load(path.read_bytes())
    if not isinstance(content, dict):
        raise UsageError(f"{path} must hold keys and values.")
    stray = [str(key) for key in content if key not in (path.stem, "defaults")]
    if headed and (stray or not isinstance(content.get(path.stem), dict)):
        raise UsageError(
            f"{path} must hold its keys under one heading, `{path.stem}:`."
            + (f" Indent {', '.join(stray)}." if stray else "")
        )


def read(choices: Mapping[str, str | list[str]], config_dir: Path | None) -> dict[str, Any]:
    """Return the built-in conf/config.yaml, merged by Hydra with the config files in `choices`.

    `choices` maps each config group to file stems, as in `{"benchmark": ["llmbar"]}`. References of
    the form `${...}` are left unresolved.
    """
    keys = {"sweep": "sweep@_global_"}
    overrides = [f"{keys.get(group, group)}={choice!r}" for group, choice in choices.items()]
    source = f"sweep {choices['sweep']}" if "sweep" in choices else "the config"
    with _explain_read_errors(source), _hydra(config_dir):
        composed = compose("evalcluster", [f"hydra.searchpath=['file://{SHIPPED}']", *overrides])
        return cast(dict[str, Any], OmegaConf.to_container(composed))


def resolve(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings with every `${...}` interpolation replaced by its value."""
    with _explain_read_errors("the config"):
        resolved = OmegaConf.to_container(OmegaConf.create(settings), resolve=True)
    return cast(dict[str, Any], resolved)


@contextmanager
def _hydra(config_dir: Path | None) -> Iterator[None]:
    # The root config comes from the ConfigStore, so that the user's folder can be searched first
    # and a config.yaml in that folder is not mistaken for the shipped one.
    ConfigStore.instance().store("evalcluster", OmegaConf.load(SHIPPED / "config.yaml"))
    callers_hydra = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str((config_dir or SHIPPED).resolve()), version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = callers_hydra


@contextmanager
def _explain_read_errors(source: object) -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, ValueError) as error:
        message = str(error).partition("Config search path")[0].removeprefix("In 'evalcluster': ")
        raise UsageError(f"Cannot read {source}: {' '.join(message.split())}") from None
