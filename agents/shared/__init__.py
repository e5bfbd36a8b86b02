"""What no partition can keep alone: the rate limits of an address or a job, and their copy in Redis."""
