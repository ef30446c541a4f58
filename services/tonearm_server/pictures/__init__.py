"""Pages and pictures. They need the `plots` extra, and no service imports them."""
