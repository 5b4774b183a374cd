"""The settings, and their text form in links and on the command line."""
