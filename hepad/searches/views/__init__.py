"""The histograms that show a search to its reader. No p-value depends on them."""
