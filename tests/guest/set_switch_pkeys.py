# SPDX-License-Identifier: GPL-2.0
"""set_switch_pkeys.py DEVICE LID PORT P_KEY...: replaces the first P_Keys of a switch's port.

A subnet manager keeps them the same as the neighbour's, and no stock tool sets them.
"""

import ctypes
import struct
import sys

SUBNET_CLASS = 0x01
PKEY_TABLE = 0x16
DATA_SIZE = 64
TIMEOUT_MS = 5000
# More than an ib_portid_t, which begins with the LID.
ADDRESS_WORDS = 64


def main() -> None:
    device = sys.argv[1].encode()
    lid, port, *pkeys = (int(word, 0) for word in sys.argv[2:])
    mad = ctypes.CDLL("libibmad.so.5")
    mad.mad_rpc_open_port.restype = mad.smp_set_via.restype = ctypes.c_void_p
    source = mad.mad_rpc_open_port(device, 1, (ctypes.c_int * 1)(SUBNET_CLASS), 1)
    if not source:
        sys.exit(f"cannot open {sys.argv[1]}")
    block = ctypes.create_string_buffer(struct.pack(f">{len(pkeys)}H", *pkeys), DATA_SIZE)
    address = (ctypes.c_int * ADDRESS_WORDS)(lid)
    handle = ctypes.c_void_p(source)
    if not mad.smp_set_via(block, address, PKEY_TABLE, port << 16, TIMEOUT_MS, handle):
        sys.exit("the switch did not take the P_Keys")


if __name__ == "__main__":
    main()
