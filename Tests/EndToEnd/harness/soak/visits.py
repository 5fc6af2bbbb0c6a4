"""One stay of a device at the gateway: an HTTP/2 connection, or HTTP/1.1 ones in turn."""

import contextlib
import dataclasses
import random
import socket
import ssl
import threading
import time
from types import SimpleNamespace

from h2.settings import SettingCodes

from harness.clients import CLIENTS
from harness.lab import Lab
from harness.soak.choices import USERS, exits_of_visit, new_name, new_transaction
from harness.soak.errands import Errand, TimeToVanishError
from harness.soak.orders import Order, name_in
from harness.soak.server import PEER_HAS_LEFT

MOST_TURNS = 60
LONGEST_PAUSE = 0.2


class Visit:
    def __init__(self, site, profile, seed):
        self._site, self._profile, self._seed = site, profile, seed
        self._is_multiplexed = profile.protocol == "h2"
        self._exits = exits_of_visit(random.Random(seed), profile)
        self._is_dropped = False
        self._pages, self._promises = set(), {}
        self._lock = threading.Lock()

    def run(self):
        site, login = self._site, USERS[self._profile.user]
        self._credentials = [("proxy-authorization", f"Bearer {login['token']}")] if "token" in login else []
        # A lab of its own lets go of the connections now, and not when the test ends.
        with Lab(site.lab.folder, site.lab.pki) as lab:
            self._client = CLIENTS[self._profile.protocol](SimpleNamespace(lab=lab, port=site.gateway.port), **login)
            if self._is_multiplexed and not self._profile.takes_pushes:
                self._client.connection.change_setting(SettingCodes.ENABLE_PUSH, 0)
            lanes = [threading.Thread(target=self._take_turns, args=[lane]) for lane in range(self._profile.streams)]
            for lane in lanes:
                lane.start()
            for lane in lanes:
                lane.join()
            if self._is_multiplexed and not self._is_dropped:
                self._client.connection.ping()
                self._collect_promises()

    def _take_turns(self, lane):
        dice = random.Random(f"{self._seed}/{lane}")
        with self._site.ledger.noting_faults(self._profile):
            for _ in range(MOST_TURNS):
                if self._site.is_closing.wait(dice.uniform(0, LONGEST_PAUSE)) or self._is_dropped:
                    return
                transaction = new_transaction(dice, self._profile, self._exits)
                if transaction.order.verb == "page":
                    self._load_page(transaction, asset_name=new_name(dice, transaction.user))
                else:
                    self._carry_out(transaction)

    def _load_page(self, page, asset_name):
        def companion(name, kind):
            return dataclasses.replace(plan, order=Order.for_asset(name), kind=kind, start=time.monotonic())

        plan = dataclasses.replace(page, exit=None)
        push = companion(page.order.name, "push")
        self._site.ledger.open(push)
        self._pages.add(page.order.name)
        self._carry_out(page)
        # The server promises before it answers.
        push.must_have_record = page.status == 200
        if page.is_complete and self._profile.takes_pushes:
            self._collect_promises()
            pushed = self._promises.pop(page.order.name)
            self._attempt(push, lambda errand: errand.read_push(pushed))
        push.end = time.monotonic()
        if page.is_complete and not self._profile.takes_pushes:
            self._carry_out(companion(asset_name, "request"))

    def _collect_promises(self):
        with self._lock:
            while self._client.connection.has_new_streams:
                pushed = self._client.connection.next_exchange()
                name = name_in(pushed.read_request().headers)
                assert name in self._pages, f"it got the push for {name}"
                self._promises[name] = pushed

    def _carry_out(self, transaction):
        self._site.ledger.open(transaction)
        self._attempt(transaction, Errand.run)
        transaction.must_have_record = transaction.status is not None or not transaction.was_dropped
        transaction.end = time.monotonic()

    def _attempt(self, transaction, steps):
        site = self._site
        errand = Errand(transaction, self._client, site.servers[transaction.server], site.trust, self._credentials)
        with site.ledger.noting_faults(transaction):
            try:
                steps(errand)
                transaction.is_complete = True
            except TimeToVanishError:
                transaction.has_vanished = True
                self._vanish(errand.exchange, transaction)
            except (TimeoutError, ssl.SSLError):
                # No disruption may leave a device waiting, or garble TLS.
                raise
            except PEER_HAS_LEFT as failure:
                transaction.failure = repr(failure)
        transaction.was_dropped |= self._is_dropped
        if errand.exchange:
            self._release(errand.exchange, transaction)

    def _vanish(self, exchange, transaction):
        if transaction.exit == "silence":
            with contextlib.suppress(ConnectionError):
                transaction.status = exchange.whole_response().status
        elif transaction.exit != "cancel":
            transaction.was_dropped = True
            transport = self._stop_reading() if self._is_multiplexed else exchange.connection.transport
            with contextlib.suppress(OSError):
                transport.abort() if transaction.exit == "reset" else transport.close()

    def _stop_reading(self):
        """Ends the thread that reads, which would keep the socket open, and the other streams waiting."""
        connection = self._client.connection
        transport = connection.transport.transport
        self._is_dropped = True
        with contextlib.suppress(OSError):
            transport.socket.shutdown(socket.SHUT_RD)
        connection.wait_for(lambda: connection.has_ended, "the reader to end")
        return transport

    def _release(self, exchange, transaction):
        if self._is_multiplexed:
            if not transaction.is_complete:
                with contextlib.suppress(*PEER_HAS_LEFT):
                    exchange.abort()
        elif transaction.has_vanished or not exchange.leaves_connection_reusable:
            exchange.leaves_connection_reusable = False
            exchange.connection.close()
