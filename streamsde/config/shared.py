"""Settings that many streams share: `[defaults]` for all of them, and a `[profiles.NAME]` for those that name it."""

from typing import Any

from streamsde.config.streams import StreamConfig
from streamsde.errors import UsageError
from streamsde.settings import suggest

Table = dict[str, Any]

_SIDES = {"above", "below"}


class SharedConfig(StreamConfig, frozen=True, kw_only=True):
    """Any of a stream's keys. A stream's own take their place."""


def with_shared_settings(table: Table) -> Table:
    """A config's table, with each stream's completed and the shared ones taken out."""
    table = dict(table)
    defaults, profiles = _checked(table.pop("defaults", {}), "defaults"), table.pop("profiles", {})
    if not isinstance(profiles, dict):
        raise UsageError("profiles: expected tables, such as [profiles.freezer]")
    profiles = {name: _checked(profile, f"profiles.{name}") for name, profile in profiles.items()}

    def completed(name: str, own: Any) -> Any:
        if not isinstance(own, dict):
            return own
        wanted = own.get("profile", defaults.get("profile"))
        if wanted is not None and not (isinstance(wanted, str) and wanted in profiles):
            raise UsageError(f"streams.{name}: there is no [profiles.{wanted}]; {suggest(str(wanted), list(profiles))}")
        return _merged(_merged(defaults, profiles.get(wanted, {})), own)

    if isinstance(streams := table.get("streams"), dict):
        table["streams"] = {name: completed(name, own) for name, own in streams.items()}
    return table


def _checked(shared: Any, key: str) -> Table:
    if not isinstance(shared, dict):
        raise UsageError(f"{key}: expected a table of a stream's keys")
    known = [name for name in StreamConfig.__struct_encode_fields__ if name != "profile" or key == "defaults"]
    if unknown := [name for name in shared if name not in known]:
        raise UsageError(f"{key}.{unknown[0]}: unknown key; {suggest(unknown[0], known)}")
    return shared


def _merged(shared: Table, own: Table) -> Table:
    """Tables are merged key by key, and `false` takes away a shared setting that is not itself true or false."""
    if "kind" in own and own["kind"] != shared.get("kind"):  # another model has other keys
        return own
    merged = {key: value for key, value in shared.items() if key not in _SIDES or _SIDES.isdisjoint(own)}
    for key, value in own.items():
        if value is False and not isinstance(merged.get(key, False), bool):
            del merged[key]
        else:
            both = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = _merged(merged[key], value) if both else value
    return merged
