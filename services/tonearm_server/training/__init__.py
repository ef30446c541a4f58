"""Rebuilds the models and runs the papers. Needs the `train` extra; no service imports it."""
