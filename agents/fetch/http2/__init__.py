"""HTTP/2, for jobs that ask for it: the `h2` library over our own connections.

From the outside in: client.py (which connection, and retries), connection.py (I/O), session.py (the protocol, with no
I/O), frames.py and h2_state.py (what h2 is shown). stream.py and messages.py serve one request.
"""
