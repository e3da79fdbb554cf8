"""Expressions as physicists type them into ROOT or NumPy. They are parsed, and never run as Python."""
