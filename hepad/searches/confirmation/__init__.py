"""The test of one candidate on data that its search has not seen: one region, one mass, one width and no trials."""
