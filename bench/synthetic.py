"""Made-up sites on many loopback addresses, for what static files cannot show: python -m bench.synthetic HOSTS

/chain/N links to the next only. /broad/N answers after 100 ms with 50 links, a fifth of them to other hosts.
/plain/N has two new links. /hang/N never answers. /_log gives the pages asked for since it was last read.
"""

import asyncio
import random
import sys
import time

import orjson
import uvloop

from crawlstream.agents.fetch.network.sockets import raise_file_limit

CHAIN = 500
FILLER = "<p>" + "Some words that stand for the text of a page. " * 100 + "</p>"


def address(number):
    return f"127.80.{number // 250}.{1 + number % 250}"


class Connection(asyncio.Protocol):
    def __init__(self, origins, log):
        self.origins, self.log, self.head = origins, log, b""

    def connection_made(self, transport):
        self.transport, self.host = transport, transport.get_extra_info("sockname")[0]

    def data_received(self, data):
        self.head += data
        if not self.head.endswith(b"\r\n\r\n"):
            return
        target, self.head = self.head.split(b" ", 2)[1].decode(), b""
        kind, _, name = target[1:].partition("/")
        if kind == "_log":
            self.send(orjson.dumps(self.log))
            self.log.clear()
        elif kind not in ("chain", "broad", "plain", "hang"):
            self.send(b"", 404)
        else:
            self.log.append((time.time(), self.host, kind))
            if kind == "broad":
                asyncio.get_running_loop().call_later(0.1, self.page, self.broad_links())
            elif kind == "plain":
                self.page([2 * int(name) + 1, 2 * int(name) + 2])
            elif kind == "chain":
                self.page([min(int(name) + 1, CHAIN - 1)])

    def broad_links(self):
        others = [f"{origin}/broad/{random.getrandbits(10)}" for origin in random.choices(self.origins, k=10)]
        return [*(random.getrandbits(10) for _ in range(40)), *others]

    def page(self, links):
        self.send(f"<title>Page</title>{FILLER}{''.join(f'<a href={link}>link</a>' for link in links)}".encode())

    def send(self, body, status=200):
        if not self.transport.is_closing():
            head = b"HTTP/1.1 %d X\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: %d\r\n\r\n"
            self.transport.write(head % (status, len(body)) + body)


async def serve(hosts):
    raise_file_limit()
    origins, log, port = [], [], 0
    for number in range(hosts):
        server = await asyncio.get_running_loop().create_server(lambda: Connection(origins, log), address(number), port)
        port = server.sockets[0].getsockname()[1]
        origins.append(f"http://{address(number)}:{port}")
    print("port", port, flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
