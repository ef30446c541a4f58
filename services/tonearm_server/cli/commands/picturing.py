"""Commands that write a page about the user's music."""
