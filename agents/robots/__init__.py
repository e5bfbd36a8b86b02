"""robots.txt: its rules, and how they are fetched and kept."""
