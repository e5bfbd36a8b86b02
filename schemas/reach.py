"""How far a crawl went: the links that it left out, and where it read a seed's scope as the user meant it.

The counts travel in `Progress.reach` and add up in `Totals.reach`, each with one example.
"""

from typing import Final

LINKED_PAGES: Final = "linked_pages"  # pages that are no seeds

# Distinct links that were not followed, by the cause.
NOFOLLOW: Final = "nofollow"
SCOPE: Final = "scope"  # on the page's own domain
OTHER_SITES: Final = "other_sites"
INCLUDE: Final = "include"
EXCLUDE: Final = "exclude"
MAX_DEPTH: Final = "max_depth"
SCRIPTS: Final = "scripts"  # seeds that have scripts and no link

# What was done beyond the letter of --scope.
WWW: Final = "www"
SEED_MOVED: Final = "seed_moved"
SEED_IS_FOLDER: Final = "seed_is_folder"
ENTRIES_ELSEWHERE: Final = "entries_elsewhere"
SITEMAP_FOUND: Final = "sitemap_found"
COOKIE_BOUNCE: Final = "cookie_bounce"

LONGEST_EXAMPLE: Final = 200
