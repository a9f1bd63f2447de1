"""What the names of keys and topics usually mean."""

import re
from functools import lru_cache


def _list(text: str) -> list[str]:
    return text.split()


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These hold whole keys, as `plain` gives them.
TIMES = _list(  # the best first
    "sourcetimestamp measuredat sampledat observedat timestamp ts time datetime t epoch unixtime unix timeutc utc "
    "timestampms timestampus timestampns tsms timems epochms tst dt date recordedat receivedat lastseen lastupdated"
)
EPOCHS = _set("timestamp ts time datetime epoch unixtime unix timeutc utc timestampms tsms epochms tst")
LABELS = _list(  # in the order that they take in a name
    "topic host location room station model device devicename deviceid devid deveui node nodeid mac serial "
    "serialnumber sn addr address datasetwriterid entityid id sensor sensorname sensorid probe probeid channel ch chan "
    "measurement name n tag tagname type key metric parameter variable quantity tags"
)
MAY_BE_READINGS = _set("n sensor probe ch chan")  # as in {"sensor": 512}
UNITS = _set("unit units u uom unitofmeasurement")
VALUES = _set("value val v reading state data")
WRAPPERS = VALUES | _set(
    "values fields payload decodedpayload uplinkmessage object params reported readings metrics messages samples "
    "sensors measurements records telemetry statussns"
)
_HOUSEKEEPING = _set(
    "rxmetadata rxinfo txinfo settings config metadata meta tags desired sys update ota locations version versionids "
    "enddeviceids networkids deviceinfo device aenergy retaenergy counts mqtt cloud eth ble gateways consumedairtime "
    "packeterrorrate lastbatterypercentage"
)
_NOT_SIGNALS = _set(
    "total today yesterday period energy q quality qos dr sf mic protocol ttl sleep loadavg millis micros ticks nonce "
    "i n idx msg packet frame boot boots year month day hour minute second txpower error unit units"
) | set(TIMES)

# A key is no signal if any of its words is in the first set, or its last word is in the second.
_NEVER = _set("rssi snr lqi linkquality rsrp rsrq uptime heap freeheap wifi firmware fw version timestamp bdseq crc")
_NEVER_LAST = _set(
    "id uid uuid guid eui mac addr address serial sn ip port fport pid seq seqno seqnum sequence no num number count "
    "cnt fcnt counter ver rev revision build checksum code status errors retries channel interval ok flag "
    "password passwd passcode pwd pin pincode token secret key apikey"
)
_COUNTED = _set("particle particles cell cells photon photons people person occupant occupancy colony adc raw")
_QUIET_TOPIC = re.compile(
    r"^(\$SYS|cmnd|tasmota/discovery|zigbee2mqtt/bridge|shellies/announce)(/|$)|/\$|/_daemon/|^tele/.*/(STATE|INFO\d)$"
    r"|/(config|set|get|cmd|command|announce|info|debug|log|availability|LWT|online|join|down/\w+)$"
)
_UNIT_SUFFIXES = {
    **dict.fromkeys(("c", "degc", "celsius", "tempc"), "°C"),
    **dict.fromkeys(("f", "degf", "fahrenheit", "tempf"), "°F"),
    **dict.fromkeys(("pct", "percent", "humidity", "rh"), "%"),
    **{unit.lower(): unit for unit in _list("K Pa hPa kPa bar mbar Torr psi ppm ppb rpm kW Hz mm cm kg lx")},
    "kelvin": "K",
    "lux": "lx",
}


@lru_cache(4096)
def words(key: str) -> tuple[str, ...]:
    """`mqttCount`, `mqtt_count` and `MQTT count` are alike."""
    return tuple(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z][a-zA-Z])", " ", key).lower()))


@lru_cache(4096)
def plain(key: str) -> str:
    """In lower case, without punctuation."""
    return "".join(words(key))


def is_housekeeping(key: str) -> bool:
    """Whether everything under a key describes the device or its link."""
    return plain(key) in _HOUSEKEEPING or not _NEVER.isdisjoint(words(key))


@lru_cache(4096)
def is_signal(key: str) -> bool:
    """Whether a number under this key is a measurement, and not an id, a counter, a time or link quality."""
    named = [word for word in words(key) if not word.isdigit()]
    if (plain(key) in _NOT_SIGNALS and key not in ("t", "T", "I", "N", "Q", "dT")) or not _NEVER.isdisjoint(named):
        return False
    if plain(key).endswith(("linkquality", "signalstrength", "signalquality", "freemem", "freememory")):
        return False
    if not named or key == "NO" or re.fullmatch(r"channel\d+", plain(key)):  # nitric oxide, or an input
        return True
    return named[-1] not in _NEVER_LAST or not _COUNTED.isdisjoint(named)


@lru_cache(4096)
def mentions(topic: str, label: str) -> bool:
    """Whether a topic holds a label: as whole words or, if it is as long as an address, however punctuated."""
    if len(plain(label)) >= 10:
        return plain(label) in plain(topic)
    return f" {' '.join(words(label))} " in f" {' '.join(words(topic))} "


def is_quiet(topic: str) -> bool:
    """Whether a topic carries commands, announcements or diagnostics."""
    return _QUIET_TOPIC.search(topic) is not None


def unit_of(key: str) -> str | None:
    """The unit that a key spells, as `temperature_C` and `tC` do."""
    if key in ("tC", "tF"):
        return "°" + key[1]
    suffix = re.split(r"[\W_]+", key.lower().rstrip(")]"))
    if len(suffix[-1]) == 1 and (len(suffix) == 1 or not (suffix[0].startswith("temp") and suffix[-1] in "cfk")):
        return None  # `phase_a` and `probe_c` are no units
    return _UNIT_SUFFIXES.get(suffix[-1])
