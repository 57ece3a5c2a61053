# ROOT/<subject>/<photo, video or folder of them>. See docs/your-data.md.
name: folder
fps: 5 # frames taken from each second of video
aligned: false # true for ready crops, which skip detection and warping
