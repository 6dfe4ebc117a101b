"""The actions that the console has sent, followed until the views show them."""

import time
from dataclasses import dataclass, field
from typing import Literal

from learngate.client.session import Session
from learngate.events.errors import Error, RateLimited, Refused
from learngate.events.submission import Envelope
from learngate.projections import queries

_RESEND_SECONDS = 30


@dataclass
class Submission:
    """One action on its way. It is "committed" once the log has it, at `seq`, and "shown" once the views do."""

    session: Session
    envelope: Envelope
    state: Literal["queued", "committed", "shown", "refused"] = "queued"
    seq: int = 0
    refusal: Error | None = None
    _sent_at: float = field(default_factory=time.monotonic)

    def follow(self, seconds: float) -> None:
        """Bring `state` up to date, waiting at most `seconds` for the worker and as long again for the views."""
        try:
            if self.state == "queued":
                # A second copy is harmless, and the first may have gone with a dropped inbox.
                if is_due := time.monotonic() - self._sent_at > _RESEND_SECONDS:
                    self._sent_at = time.monotonic()
                self.seq = self.session.deliver(self.envelope, seconds, sent=not is_due).seq
                self.state = "committed"
            if self.state == "committed" and self.session.poll(self._is_shown, "The views are behind", seconds):
                self.state = "shown"
        except Error as error:
            # Only an answer settles it. After a time-out, an outage or a halt it may still be committed.
            if self.state == "queued" and isinstance(error, Refused | RateLimited):
                self.state, self.refusal = "refused", error

    def _is_shown(self) -> bool | None:
        return self.session.read(queries.position).get("seq", 0) >= self.seq or None
