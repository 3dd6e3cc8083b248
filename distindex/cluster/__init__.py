"""Ray start-up, the work loop and the actors. No other package imports Ray."""
