# SPDX-License-Identifier: GPL-2.0
"""checksums.py DAMAGE...: sends a UDP packet with each damage from card 0 to card 1.

For each it prints whether the packet arrived marked as checked. It needs `ipoib_up datagram`.
"""

import json
import os
import socket
import struct
import subprocess
import sys

ETH_P_ALL, ETH_P_IP = 0x0003, 0x0800
SOL_PACKET, PACKET_AUXDATA = 263, 8
TP_STATUS_CSUM_VALID = 1 << 7
ADDRESSES = socket.inet_aton("192.0.2.1") + socket.inet_aton("192.0.2.2")
PORT = 5002
SECONDS = 30
# What is taken from the sums of the IP header and of the segment, which are all ones if right.
# The CQE has the two bytes of the second in different words.
DAMAGES = {"none": (0, 0), "high-byte": (0, 0x100), "low-byte": (0, 1), "ip-header": (1, 0)}


def checksum(data: bytes, shortfall: int) -> bytes:
    return (0xFFFF - (int.from_bytes(data) + shortfall) % 0xFFFF).to_bytes(2)


def packet(payload: bytes, damage: str) -> bytes:
    of_header, of_segment = DAMAGES[damage]
    length = 8 + len(payload)
    udp = struct.pack("!3H", PORT, PORT, length)
    pseudo_header = ADDRESSES + struct.pack("!2H", socket.IPPROTO_UDP, length)
    udp += checksum(pseudo_header + udp + payload, of_segment)
    ip = struct.pack("!4H2B", 0x4500, 20 + length, 0, 0, 64, socket.IPPROTO_UDP)
    return ip + checksum(ip + ADDRESSES, of_header) + ADDRESSES + udp + payload


def packet_socket(card: int, kind: int) -> socket.socket:
    with open(f"/run/netns/card{card}") as namespace:
        os.setns(namespace, os.CLONE_NEWNET)
    made = socket.socket(socket.AF_PACKET, kind)
    made.bind(("ib", ETH_P_ALL))
    made.settimeout(SECONDS)
    return made


def status_of(receiver: socket.socket, sent: bytes) -> int:
    while True:
        data, ((_, _, details),), _, _ = receiver.recvmsg(len(sent), socket.CMSG_SPACE(32))
        if data == sent:
            return int(struct.unpack_from("I", details)[0])


def main() -> None:
    sender, receiver = packet_socket(0, socket.SOCK_RAW), packet_socket(1, socket.SOCK_DGRAM)
    receiver.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
    link = subprocess.check_output(["ip", "-json", "link", "show", "ib"])
    address = bytes.fromhex(json.loads(link)[0]["address"].replace(":", ""))
    for number, damage in enumerate(sys.argv[1:]):
        sent = packet(f"packet {number:03}".encode(), damage)
        sender.send(address + struct.pack("!2H", ETH_P_IP, 0) + sent)
        print("yes" if status_of(receiver, sent) & TP_STATUS_CSUM_VALID else "no")


if __name__ == "__main__":
    main()
