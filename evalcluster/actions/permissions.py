"""This module stops an exported judge from granting itself what only its user may grant.

An export may come from someone else. Sending a key to its server, and running its checkpoint's own
code, are therefore decisions for the command that runs it.
"""

from evalcluster.config.exports import exported_judges, has_reference
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError
from evalcluster.models.servers import gets_key_by_default


def check_exported_permissions(config: Config, overrides: ConfigOverrides) -> None:
    """Raise a UsageError if an export, and not the command, names a key or allows remote code."""
    exported = exported_judges(overrides.config_dir) if overrides.config_dir else {}
    for name in exported.keys() & config.model.keys():
        model, key = config.model[name], f"model.{name}"
        if has_reference(file := exported[name][0]):
            raise UsageError(
                f"The exported judge {name} has a ${{...}} reference, which could send your "
                f"environment variables to its server. Remove it from {file}, and give the value "
                f"in the command, as {key}.KEY=VALUE."
            )
        named_key = f"{key}.api_key_env" in overrides.values
        if model.api_key_env and not (named_key or gets_key_by_default(model)):
            raise UsageError(
                f"The exported judge {name} would send your {model.api_key_env} to "
                f"{model.base_url or model.engine}. To allow that, add "
                f"{key}.api_key_env={model.api_key_env}. To send no key, add "
                f"{key}.api_key_env=null."
            )
        if model.trust_remote_code and f"{key}.trust_remote_code" not in overrides.values:
            raise UsageError(
                f"The exported judge {name} would run the code that comes with {model.path}. "
                f"To allow that, add {key}.trust_remote_code=true."
            )
