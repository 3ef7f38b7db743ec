"""Loading settings: the named configs in `configs/`, users' YAML files, and overrides."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lmkjax.config import Config, describe
from lmkjax.errors import LmkjaxError
from lmkjax.storage import read_yaml


def presets() -> dict[str, Path]:
    """Returns the files of the named configs."""
    package = Path(__file__).parent
    # A wheel carries `configs/` inside the package; in a checkout it lies beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_config(
    source: str | Path | Config = "default",
    overrides: Mapping[str, Any] | None = None,
    *,
    defaults: Mapping[str, Any] | None = None,
) -> Config:
    """Returns a validated config.

    Args:
        source: A preset's name, a config, or a YAML file. A file holds only what differs from
            the preset that its `base` key names, which is `default` if left out.
        overrides: Values by dotted key, such as `{"teacher.steps": 100}`.
        defaults: Whole sections that stand in for those of the `default` preset.
    """
    values = source.model_dump() if isinstance(source, Config) else _read(source, defaults or {})
    for key, value in (overrides or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        values = _layered(values, value)
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        where = "config" if isinstance(source, Config) else f"config {source}"
        raise LmkjaxError(f"{where}: {describe(error)}") from None


def _read(source: str | Path, defaults: Mapping[str, Any]) -> dict[str, Any]:
    named = presets()
    choices = ", ".join(named)
    path = named.get(str(source), Path(source))
    if not path.is_file():
        raise LmkjaxError(f"config {source}: neither a file nor a preset ({choices})")
    values = read_yaml(path)
    base = values.pop("base", None) or "default"
    if path == named["default"]:
        return {key: defaults.get(key, value) for key, value in values.items()}
    if str(base) not in named:
        raise LmkjaxError(f"{path}: base {base!r} is not a preset ({choices})")
    return _layered(_read(base, defaults), values)


def _layered(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Returns a config's values with changes. An input size that is given is not grown."""
    network = changes.get("network")
    fixed = isinstance(network, dict) and "input_size" in network
    return dict(_merged(base | {"max_input_size": None} if fixed else base, changes))


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
