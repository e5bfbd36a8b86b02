"""What the gates of a job's requests and of the browser's have in common."""

from crawlstream.agents.fetch.gate import AddressedGate
from crawlstream.agents.telemetry.request_log import LoggedRequest


class LoggedGate(AddressedGate):
    """A base class for a gate that tells the request log, if there is one, of each write."""

    __slots__ = ("_logged",)

    def __init__(self, logged: LoggedRequest | None) -> None:
        self.address = ""
        self._logged = logged

    def sending(self) -> None:
        if self._logged:
            self._logged.sending(self.address)

    def stale(self) -> None:
        if self._logged:
            self._logged.ended(None, "stale_connection")
