"""Reflection removal methods, with their training and scoring."""
