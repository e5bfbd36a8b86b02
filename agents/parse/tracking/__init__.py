"""What --track needs to know of a page while its tree is at hand: `Document.context` and `Document.is_outage`."""
