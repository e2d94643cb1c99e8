"""A closed-loop model of hearing aids on a head in a room."""
