"""The board of an engine that is alone, as when the app is mounted in another program."""

from collections.abc import Mapping

from inkpaw.engine.metrics.families import Report
from inkpaw.engine.metrics.ledger import Ledger
from inkpaw.engine.options import Served


class LocalBoard:
    def __init__(self) -> None:
        self._ledger = Ledger()

    def post(self, report: Report) -> None:
        self._ledger.add(0, report)

    def post_served(self, served: Mapping[str, Served]) -> None:
        """No other worker will take this one's place."""

    async def scrape(self) -> bytes:
        return self._ledger.render()
