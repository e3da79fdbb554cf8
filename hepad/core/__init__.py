"""What every other package builds on: errors, config files, workers and seeds, provenance and windows in mass."""
