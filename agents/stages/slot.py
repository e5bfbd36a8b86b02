"""A fetch's share of its domain's concurrency and of its job's budget."""

from crawlstream.agents.tables.hosts import QueueState


class FetchSlot:
    """The scheduler makes one for each fetch that it starts, and vacates it once the response has been handled."""

    __slots__ = ("counted", "latency", "probe", "renders", "sent_at", "started_at", "state")

    def __init__(self, state: QueueState, started_at: float, *, probe: bool, counted: bool, renders: bool) -> None:
        self.state = state
        self.started_at = started_at
        self.probe = probe  # it asks for robots.txt in place of its task, to see whether the origin is back
        self.counted = counted  # towards the page budgets
        self.renders = renders
        # RequestGate fills these in.
        self.sent_at = 0.0
        self.latency = 0.0

    def occupy(self, send_at: float) -> None:
        """Counts the fetch as open, and reserves the time at which it will send its request."""
        state = self.state
        state.robots.unused = False
        state.reservations = None
        state.domain.rate_limiter.reserve(send_at)
        state.origin.rate_limiter.reserve(send_at)
        state.domain.open_requests += 1
        state.origin.open_requests += 1
        state.job_domain.open_requests += 1
        if self.probe:
            state.origin.probing = True
        if self.counted:
            state.job_domain.open_pages += 1
            if state.job_state.permits:
                state.job_state.permits.reserve(send_at)

    def vacate(self) -> None:
        state = self.state
        state.domain.open_requests -= 1
        state.origin.open_requests -= 1
        state.job_domain.open_requests -= 1
        if self.probe:
            state.origin.probing = False
        if self.counted:
            state.job_domain.open_pages -= 1
            if state.job_state.permits:
                state.job_state.permits.release()
