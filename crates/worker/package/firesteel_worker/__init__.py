"""Runs Python functions for the tasks of an executor."""
