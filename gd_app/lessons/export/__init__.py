"""A lesson as a static site, which needs no Python and no network."""
