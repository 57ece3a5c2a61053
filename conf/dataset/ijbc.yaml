# IJB-C in insightface's layout (meta/ and loose_crop/) or in NIST's.
name: ijbc
use_landmarks: true # published numbers use insightface's points; false runs our detector
