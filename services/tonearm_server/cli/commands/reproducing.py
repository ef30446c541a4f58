"""The command that runs both papers."""
