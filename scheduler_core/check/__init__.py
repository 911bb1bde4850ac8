"""The legality check: replays a new order against the old one, without the dependence graph."""
