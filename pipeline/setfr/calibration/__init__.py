"""What is fitted on training people without a network."""
