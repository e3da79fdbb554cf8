"""The search in several eras and categories: one peak, fitted in all their spectra together."""
