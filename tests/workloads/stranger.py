"""Knocks at a job's ports with all but its secret keys, and prints who is let in."""

import json
import re
import socket
import sys
from contextlib import suppress
from pathlib import Path

import zmq
from zmq.utils.monitor import recv_monitor_message

contact, *ports = sys.argv[1:]
# Fields 3 to 6 of the file, of 40 characters each.
server_public, _, client_public, client_secret = re.search(
    rb"\x1a\x28(.{40})\x22\x28(.{40})\x2a\x28(.{40})\x32\x28(.{40})", Path(contact).read_bytes()
).groups()
own_public, own_secret = zmq.curve_keypair()
WAYS = {
    "no keys": {},
    "a password": {"plain_username": b"root", "plain_password": b"root"},
    "own keys": {"curve_publickey": own_public, "curve_secretkey": own_secret},
    "the job's public key": {"curve_publickey": client_public, "curve_secretkey": own_secret},
    "the job's keys": {"curve_publickey": client_public, "curve_secretkey": client_secret},
}


def is_let_in(port, options):
    with zmq.Context() as context, context.socket(zmq.DEALER) as peer:
        peer.linger = 0
        if "curve_publickey" in options:
            peer.curve_serverkey = server_public
        for name, value in options.items():
            setattr(peer, name, value)
        outcomes = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        with peer.get_monitor_socket(outcomes) as monitor:
            peer.connect(f"tcp://127.0.0.1:{port}")
            return recv_monitor_message(monitor)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED


def is_dropped(port, data):
    with socket.create_connection(("127.0.0.1", port)) as raw, suppress(ConnectionError):
        raw.sendall(data)
        while raw.recv(4096):
            pass
    return True


GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"CURVE".ljust(52, b"\0")
for port in ports:
    # The first protocol, which has no security; then a frame of a terabyte.
    assert is_dropped(int(port), b"\x01\x00\x05\x00junk")
    assert is_dropped(int(port), GREETING + b"\x06" + (1 << 40).to_bytes(8, "big"))
print(json.dumps({port: [way for way in WAYS if is_let_in(port, WAYS[way])] for port in ports}))
