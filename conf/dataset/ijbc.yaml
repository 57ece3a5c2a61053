# IJB-C in insightface's layout (meta/ and loose_crop/) or in NIST's.
name: ijbc
