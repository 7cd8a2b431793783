# SPDX-License-Identifier: GPL-2.0
"""One run of TCP and of pings between the namespaces that ipoib_up has made."""

import os
import socket
import struct
import threading
from pathlib import Path

from .instruments import instructions_for, open_bench, quiet_subnet, request

RECEIVER = "192.0.2.2"
CHUNK = 1 << 20
PINGS = 300
ECHO_REQUEST, ECHO_REPLY = 8, 0
# The kernel fills in the checksum and the identifier. The payload has the size of ping's.
ECHO = struct.pack("!B7x56x", ECHO_REQUEST)


def enter(card: int) -> None:
    with open(f"/run/netns/card{card}") as namespace:
        os.setns(namespace, os.CLONE_NEWNET)


def transfer(sender: socket.socket, receiver: socket.socket, chunks: int) -> None:
    data, room = bytes(CHUNK), bytearray(CHUNK)

    def send() -> None:
        for _ in range(chunks):
            sender.sendall(data)

    thread = threading.Thread(target=send, daemon=True)
    thread.start()
    for _ in range(chunks):
        if receiver.recv_into(room, CHUNK, socket.MSG_WAITALL) != CHUNK:
            raise SystemExit("the TCP connection broke")
    thread.join()


def ping(pinger: socket.socket, count: int) -> None:
    for _ in range(count):
        pinger.send(ECHO)
        if pinger.recv(len(ECHO))[0] != ECHO_REPLY:
            raise SystemExit("a ping had no echo")


def run(mebibytes: str) -> dict[str, float]:
    """Returns Gbit/s and microseconds, for a CPU that takes a nanosecond for an instruction."""
    chunks = int(mebibytes)
    enter(1)
    listener = socket.create_server((RECEIVER, 0))
    enter(0)
    sender = socket.create_connection(listener.getsockname())
    receiver, _ = listener.accept()
    Path("/proc/sys/net/ipv4/ping_group_range").write_text("0 0")
    pinger = socket.socket(socket.AF_INET, socket.SOCK_DGRAM, socket.IPPROTO_ICMP)
    pinger.connect((RECEIVER, 0))
    # Finding the path needs the subnet manager, and TCP's window has to open.
    transfer(sender, receiver, 2)
    with quiet_subnet():
        open_bench()
        streaming = instructions_for(lambda: transfer(sender, receiver, chunks))
        ping(pinger, PINGS // 10)
        pinging = instructions_for(lambda: ping(pinger, PINGS))
        request("release")
    return {"throughput": chunks * CHUNK * 8 / streaming, "ping": pinging / PINGS / 1000}
