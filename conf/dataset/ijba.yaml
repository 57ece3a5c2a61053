# IJB-A: ROOT/IJB-A_11_sets, ROOT/IJB-A_1N_sets, ROOT/img and ROOT/frame.
name: ijba
