# sface for the sample, auraface for any other dataset.
name: default
