"""A paho client for a configured broker, and its failures in plain words."""

import socket
import ssl
import time
from typing import Any, TypeVar

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from streamsde.config.service import BrokerConfig
from streamsde.errors import StreamsdeError, UsageError

AnyClient = TypeVar("AnyClient", bound=mqtt.Client)

PATIENCE = 10.0  # seconds for a broker to answer a login


def new_client(
    kind: type[AnyClient], config: BrokerConfig, version: MQTTProtocolVersion, client_id: str = "", **options: Any
) -> AnyClient:
    """Not yet connected. Secrets and certificates are read afresh, so that renewed ones take effect."""
    address = config.address()
    transport: Any = "websockets" if address.scheme.startswith("ws") else "tcp"
    client = kind(
        CallbackAPIVersion.VERSION2,
        client_id,
        protocol=version,
        transport=transport,
        reconnect_on_failure=False,
        **options,
    )
    client.ws_set_options(config.websocket_path())
    username, password = config.login()
    if username or password:
        client.username_pw_set(username or "", password)
    if address.encrypted:
        client.tls_set_context(_tls(config))
    return client


def _tls(config: BrokerConfig) -> ssl.SSLContext:
    key = "ca_file"
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13's default refuses a CA made by Mosquitto's manual
        if config.cert_file:
            key = "cert_file and key_file"
            context.load_cert_chain(config.cert_file, config.key_file, password="")
    except OSError as error:
        cause = "expected PEM, with no passphrase" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(f"cannot use the broker's {key}: {cause}") from error
    return context


def connected_client(config: BrokerConfig, client_id: str = "") -> mqtt.Client:
    """A plain client that has logged in, with a session that ends with it and replaces any under that id."""
    client = new_client(mqtt.Client, config, mqtt.MQTTv5 if config.protocol == "5" else mqtt.MQTTv311, client_id)
    answers: list[ReasonCode] = []
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
    address, deadline = config.address(), time.monotonic() + PATIENCE
    try:
        client.connect(address.host, address.port)
    except OSError as error:
        raise StreamsdeError(f"cannot connect to {address}: {explain(error)}") from error
    while not answers and time.monotonic() < deadline and not client.loop(0.1):
        pass
    if not answers or answers[0].is_failure:
        client.disconnect()
        cause = refusal(answers[0], config) if answers else no_answer(config)
        raise StreamsdeError(f"cannot connect to {address}: {cause}")
    return client


def explain(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        advice = "the URL must use a name that it lists" if "mismatch" in str(error) else "is ca_file right?"
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')}); {advice}"
    if isinstance(error, ssl.SSLError):
        cause = (getattr(error, "reason", None) or "no answer").lower().replace("_", " ")
        return f"TLS failed ({cause}); is that a TLS port, and does it want a cert_file?"
    if isinstance(error, ConnectionRefusedError):
        return "nothing is listening there; is the broker running?"
    if isinstance(error, socket.gaierror):
        return "the host's name is not known"
    if isinstance(error, TimeoutError):
        return "it does not answer"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def refusal(reason: ReasonCode, config: BrokerConfig) -> str:
    if reason not in ("Not authorized", "Bad user name or password"):
        return f"the broker refused the connection ({str(reason).lower()})"
    advice = "check the username and password" if config.login()[0] else "it wants a username and password"
    return f"the broker refused the login ({str(reason).lower()}); {advice}"


def no_answer(config: BrokerConfig) -> str:
    needs = "a client certificate (cert_file)" if config.address().encrypted else "mqtts:// or ws://"
    return f"the login got no answer; does that port need {needs}?"
