"""Every method of both papers, scored under their protocols and with artists kept apart."""
