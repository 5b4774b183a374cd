"""Tests of gd_core."""
