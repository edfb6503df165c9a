"""Where results are kept: one SQLite file for each study, with one writer."""
