"""The inclusive search: peaks in the mass spectrum of all events, on a smooth background."""
