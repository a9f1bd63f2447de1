import pytest

from streamsde.config.service import BrokerConfig
from streamsde.errors import UsageError


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("ssl://host:8883", "mqtts://host:8883"),
        ("TLS://host", "mqtts://host:8883"),
        ("mqtt+ssl://host:1", "mqtts://host:1"),
        ("host:8883", "mqtts://host:8883"),
        ("tcp://host", "mqtt://host:1883"),
        ("host:1884", "mqtt://host:1884"),
        ("wss://host/path", "wss://host:443"),
    ],
)
def test_each_spelling_of_tls_means_tls(url, address):
    assert str(BrokerConfig(url=url).address()) == address


@pytest.mark.parametrize("scheme", ["mqqts://", "https://", "wsss://", "://", "mqtts:/", "mqtts//", "mqtts:"])
@pytest.mark.parametrize("place", ["host:8883", "host", "me:secret@host:8883"])
def test_an_unknown_scheme_is_refused_without_showing_the_password(scheme, place):
    with pytest.raises(UsageError, match="mqtts://") as refusal:
        BrokerConfig(url=scheme + place)
    assert "secret" not in str(refusal.value)
