"""Jobs as a worker knows them: their definitions and states, read from the `jobs` topic."""
