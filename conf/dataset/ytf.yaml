# YouTube Faces: ROOT/frame_images_DB and splits.txt.
name: ytf
