"""The pipeline around `setfr`: DVC stages, settings and the command line. Only the command line is public."""
