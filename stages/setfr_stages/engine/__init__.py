"""What runs the stages: their graph and plans, Dask, DVC and the workspace. It imports no stage."""
