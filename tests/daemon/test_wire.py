"""The packets that are read and written here, against paho's own."""

import random
import socket
import tracemalloc
from contextlib import suppress

import paho.mqtt.client as mqtt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from wsproto.connection import SERVER, Connection
from wsproto.events import Ping, Pong

from streamsde.daemon.mqtt.websocket import WebSocket
from streamsde.daemon.mqtt.wire import Wire

sizes = st.sampled_from([0, 1, 100, 120, 128, 16_380, 20_000])
messages = st.tuples(
    st.text("aé/ ", min_size=1), sizes.map(lambda size: b"\xff" * size), st.integers(0, 1), st.booleans()
)


def written_by_paho(version, sent, properties=None):
    """`Wire` leaves paho's own `publish` as it is."""
    writer = Wire(mqtt.CallbackAPIVersion.VERSION2, protocol=version)
    writer.max_inflight_messages = 0
    with socket.socket() as writer._sock:
        return [writer.publish(*message, properties).mid * message[2] for message in sent], bytes(writer.unsent)


@pytest.mark.parametrize("version", [mqtt.MQTTv311, mqtt.MQTTv5])
@given(messages)
def test_a_publish_is_written_as_paho_writes_it(version, message):
    wire = Wire(mqtt.CallbackAPIVersion.VERSION2, protocol=version)
    assert ([wire.put(*message)], wire.unsent) == written_by_paho(version, [message])


@pytest.mark.parametrize("version", [mqtt.MQTTv311, mqtt.MQTTv5])
@given(st.lists(messages, max_size=5), st.integers(1, 300) | st.just(30_000), st.integers(0, 200))
def test_packets_are_read_wherever_the_stream_is_cut(version, sent, cut, property_size):
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = ("key", "v" * property_size)
    packets, data = written_by_paho(version, sent, properties if version == mqtt.MQTTv5 else None)
    wire, heard = Wire(mqtt.CallbackAPIVersion.VERSION2, protocol=version), []
    wire.on_incoming = lambda *message: heard.append(message)
    wire._sock, far = socket.socketpair()
    with wire._sock, far:
        for start in range(0, len(data), cut):
            far.sendall(data[start : start + cut])
            wire.receive()
    assert heard == [(t, payload, p, False, retain) for (t, payload, _, retain), p in zip(sent, packets, strict=True)]


def listening(version, near):
    wire, heard = Wire(mqtt.CallbackAPIVersion.VERSION2, protocol=version, reconnect_on_failure=False), []
    wire.on_incoming = lambda *message: heard.append(message)
    wire.on_delivered = wire.on_pong = lambda *_: None
    near.setblocking(False)
    wire._sock = near
    return wire, heard


def read_plainly(data, v5):
    """The PUBLISH packets at the start of some bytes, by the specification's words, as far as they are well formed."""

    def variable(at):
        count = next(index for index in range(4) if data[at + index] < 128) + 1
        return sum((data[at + index] & 127) * 128**index for index in range(count)), at + count

    messages, at = [], 0
    with suppress(IndexError, StopIteration):
        while True:
            first, (length, body) = data[at], variable(at + 1)
            if (at := body + length) > len(data):
                break
            if first >> 4 == 3:
                qos, start = first >> 1 & 3, body + 2 + int.from_bytes(data[body : body + 2])
                topic, packet = data[body + 2 : start], int.from_bytes(data[start : start + 2 * bool(qos)])
                start = sum(variable(start + 2 * bool(qos))) if v5 else start + 2 * bool(qos)
                if start > at or qos == 3 or (qos and not packet):
                    break
                messages.append((topic.decode(errors="replace"), data[start:at], packet, first & 8 > 0, first & 1 > 0))
    return messages


@pytest.mark.parametrize("version", [mqtt.MQTTv311, mqtt.MQTTv5])
def test_flipped_bits_and_cuts_never_hang_it_or_make_it_read_what_is_not_there(version):
    chance, ended = random.Random(0), 0
    sent = [(f"lab/{n}", chance.randbytes(chance.choice([0, 3, 130])), n % 2, n % 3 == 0) for n in range(8)]
    sound = b"\x40\x02\x00\x01\xd0\x00".join(written_by_paho(version, [message])[1] for message in sent)
    for _ in range(2000):
        data = bytearray(sound)
        for _ in range(chance.randint(1, 4)):
            data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        del data[(cut := chance.randrange(2 * len(data))) : cut + chance.randrange(20)]
        near, far = socket.socketpair()
        wire, heard = listening(version, near)
        with near, far:
            far.sendall(data)
            try:
                wire.receive()
                alive = wire.socket() is not None
            except Exception:  # the connection ends at any of them
                alive = False
        expected, ended = read_plainly(bytes(data), version == mqtt.MQTTv5), ended + (not alive)
        assert heard == (expected if alive else expected[: len(heard)])
    assert 100 < ended < 1900


@pytest.mark.parametrize("framed", [False, True])
def test_a_huge_message_is_passed_over_in_little_memory(framed):
    size, block = 100_000_000, bytes(50_000)
    head = b"\x32" + bytes((size + 8 >> shift) & 127 | 128 * (shift < 21) for shift in (0, 7, 14, 21)) + b"\0\4tank\0\7"
    tail = b"\x30\x07\0\4tank1"
    frame = b"\x82\x7f" + (len(head) + size + len(tail)).to_bytes(8)
    near, far = socket.socketpair()
    wire, heard = listening(mqtt.MQTTv311, WebSocket(near) if framed else near)
    tracemalloc.start()
    with near, far:
        for part in (frame * framed + head, *[block] * (size // len(block)), tail):
            far.sendall(part)
            wire.receive()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert heard == [("tank", None, 7, False, False), ("tank", b"1", 0, False, False)]
    assert peak < 2_000_000


def test_a_websocket_answers_pings_and_sends_whole_frames_through_a_full_socket():
    near, far = socket.socketpair()
    near.setblocking(False)
    ours, theirs, unsent, events = WebSocket(near), Connection(SERVER), bytearray(range(256)) * 4000, []
    expected = bytes(unsent)
    with near, far:
        far.sendall(theirs.send(Ping(b"hello")))
        with pytest.raises(BlockingIOError):
            ours.recv(100)
        while sum(len(event.data) for event in events[1:]) < len(expected):
            with suppress(BlockingIOError):
                while unsent:
                    del unsent[: ours.send(unsent)]
            theirs.receive_data(far.recv(50_000))
            events += theirs.events()
    assert events[0] == Pong(b"hello")
    assert b"".join(event.data for event in events[1:]) == expected
