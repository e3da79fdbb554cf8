"""From a search to limits on cross-sections against mass, with systematics, and their exports."""
