"""Export of the player as one HTML page that needs no server, for a notebook or a file."""
