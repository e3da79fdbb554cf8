"""Files in; one table out, with its cut flow, weights and repeated events decided."""
