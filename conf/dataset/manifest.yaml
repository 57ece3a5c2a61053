# ROOT/manifest.csv with a row per face, and ROOT/pairs.csv if there is one. See docs/your-data.md.
name: manifest
fps: 5 # frames taken from each second of a video listed without a frame number
aligned: false # true for ready crops, which skip detection and warping
