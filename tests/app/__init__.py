"""Tests of gd_app that need no server."""
