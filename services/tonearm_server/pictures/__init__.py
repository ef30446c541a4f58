"""Pages and pictures. All but the evaluation need the `plots` extra. No service imports them."""
