"""Speaking MQTT: connections, the messages on their way in and out, and topic filters. It knows of no stream.

It uses paho-mqtt directly. aiomqtt, which wraps that, acknowledges a message on receipt and has no public way to wait
until the message is stored, so a crash would lose readings.
"""
