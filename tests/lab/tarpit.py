"""A FUSE file system in which every name is a file, and no write or flush is ever answered."""

import ctypes
import os
import struct
import sys

LOOKUP, FORGET, GETATTR, SETATTR, OPEN, READ, WRITE, FLUSH, INIT, INTERRUPT, BATCH_FORGET = (
    1,
    2,
    3,
    4,
    14,
    15,
    16,
    25,
    26,
    36,
    42,
)


def attributes(node):
    mode = 0o40777 if node == 1 else 0o100666
    return struct.pack("6Q10I", node, 4096, 8, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def main():
    device = os.open("/dev/fuse", os.O_RDWR)
    os.makedirs(sys.argv[1])
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
    if ctypes.CDLL(None).mount(b"tarpit", sys.argv[1].encode(), b"fuse", 0, options):
        sys.exit("cannot mount")
    files = 1
    while True:
        _, operation, unique, node = struct.unpack_from("IIQQ", os.read(device, 1 << 20))
        if operation in (WRITE, FLUSH, FORGET, BATCH_FORGET, INTERRUPT):
            continue
        files += operation == LOOKUP
        body = {
            INIT: struct.pack("4I2H2I", 7, 23, 0, 0, 16, 12, 4096, 1).ljust(64, b"\0"),
            LOOKUP: struct.pack("4Q2I", files, 0, 3600, 3600, 0, 0) + attributes(files),
            GETATTR: struct.pack("Q2I", 3600, 0, 0) + attributes(node),
            SETATTR: struct.pack("Q2I", 3600, 0, 0) + attributes(node),
            OPEN: bytes(16),
            READ: bytes(4096),
        }.get(operation)
        os.write(device, struct.pack("IiQ", 16 + len(body or b""), -38 if body is None else 0, unique) + (body or b""))


main()
