"""Downloading: a Request goes in, and a Response or a FetchError comes out. Start reading at fetcher.py.

    fetcher.py          the entry point; completes the request (request.py)
    httpx_transport.py  only when a plugin wraps the fetch
    dispatcher.py       chooses the route and the protocol
    proxy/              only when the job has proxies
    network/            DNS, the address guard, TCP, TLS, idle connections
    issuers.py          only when a server leaves out an intermediate certificate
    http1.py, http2/, profile/
                        the protocols; each waits at the gate (gate.py), then writes the request
    response/           the head, and the body within its limits

access/ adds a job's headers and credentials before a fetch, and browser/ renders a page after one.
"""
