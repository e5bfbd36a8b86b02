"""Reading a response within limits: its head, framing and content codings. Every protocol uses these modules."""
