"""The daemon's own names on a broker."""

from streamsde.config.file import Config


def presence_topic(config: Config, client_id: str) -> str:
    return f"{config.publish.prefix}/_daemon/{client_id}"


def publishing_id(config: Config, client_id: str) -> str:
    """The client id on the broker that gets the predictions."""
    second = config.publish.broker
    return (second.client_id or f"{client_id}-out") if second else client_id


def is_own(topic: str, prefix: str) -> bool:
    """Whether this daemon, or another with its prefix, publishes on a topic."""
    if "/device/streamsde_" in topic and topic.endswith("/config"):  # for Home Assistant
        return True
    return topic.startswith(f"{prefix}/") and (
        topic.endswith(("/prediction", "/status", "/event", "/alarms", "/command", "/home_assistant"))
        or topic.startswith(f"{prefix}/_daemon/")
    )
