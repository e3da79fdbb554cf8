"""The fit of a peak on a smooth background: spectra in, a fitted model out."""
