"""Tests that share one Ray cluster of two nodes."""
