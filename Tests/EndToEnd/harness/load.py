"""Background traffic for scenarios that change the gateway while it is in use."""

import threading

from harness.origins import GREETING
from harness.waiting import wait_until


class Load:
    """Four clients that send requests without pause. They obey `Connection: close` and GOAWAY, and never retry."""

    def __init__(self, gateway, origin):
        self.answered = 0
        self.failures = []
        self._gateway = gateway
        self._origin = origin
        self._lock = threading.Lock()
        self._is_running = True
        clients = [self._keep_alive, self._keep_alive, self._reconnect, self._multiplex]
        self._threads = [threading.Thread(target=self._run, args=(client,)) for client in clients]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._is_running = False
        for thread in self._threads:
            thread.join()

    def wait_for_more(self, count):
        wanted = self.answered + count
        wait_until(lambda: self.answered >= wanted or self.failures, "the load to go on")

    def _run(self, client):
        try:
            for exchange in client():
                assert exchange.whole_response().body == GREETING
                with self._lock:
                    self.answered += 1
        except Exception as failure:
            self.failures.append((client.__name__, failure))

    def _keep_alive(self):
        client = self._gateway.client("http/1.1")
        while self._is_running:
            yield client.send("GET", self._origin.url())

    def _reconnect(self):
        client = self._gateway.client("http/1.1")
        while self._is_running:
            yield client.send("GET", self._origin.url(), [("connection", "close")])

    def _multiplex(self):
        client = None
        while self._is_running:
            # A gateway that drains may end a new connection before it has read anything but the preface.
            client = client or self._gateway.client("h2", awaits_settings=False)
            # The lock keeps a GOAWAY from being read between the check and the requests.
            with client.connection.locked():
                is_open = client.connection.goaway is None
                exchanges = [client.send("GET", self._origin.url()) for _ in range(4 * is_open)]
            yield from exchanges
            if not is_open:
                client = None
