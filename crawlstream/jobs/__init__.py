"""Jobs from the outside: submitting, watching and reading them."""
