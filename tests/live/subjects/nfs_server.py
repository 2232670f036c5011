# SPDX-License-Identifier: GPL-2.0-or-later
"""An NFS 3 server on loopback that lets its one empty directory be mounted, and never answers a
lookup. It prints its port."""

import socketserver
import struct

NFS, MOUNT = 100003, 100005
GETATTR, LOOKUP, ACCESS, FSINFO, PATHCONF = 1, 3, 4, 19, 20
NOT_SUPPORTED = 10004


def words(*values):
    return struct.pack(f">{len(values)}I", *values)


ROOT = words(2, 0o755, 2, 0, 0, 0, 4096, 0, 4096, 0, 0, 0, 1, 0, 1, *[0] * 6)
RESULTS = {
    (MOUNT, 0): b"",
    (MOUNT, 1): words(0, 4, 1, 1, 1),
    (NFS, 0): b"",
    (NFS, GETATTR): words(0) + ROOT,
    (NFS, ACCESS): words(0, 1) + ROOT + words(0x3f),
    (NFS, FSINFO): words(0, 1) + ROOT + words(*[4096] * 7, 1, 0, 1, 0, 0),
    (NFS, PATHCONF): words(0, 1) + ROOT + words(1, 255, 1, 1, 0, 1),
}


class Connection(socketserver.StreamRequestHandler):
    def handle(self):
        while mark := self.rfile.read(4):
            call = self.rfile.read(int.from_bytes(mark, "big") & 0x7fffffff)
            xid, _, _, program, _, procedure = struct.unpack_from(">6I", call)
            if (program, procedure) != (NFS, LOOKUP):
                result = RESULTS.get((program, procedure), words(NOT_SUPPORTED, 0))
                reply = words(xid, 1, 0, 0, 0, 0) + result
                self.wfile.write(words(0x80000000 | len(reply)) + reply)


server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Connection)
print(server.server_address[1], flush=True)
server.serve_forever()
