# One of insightface's verification packs. The root is the file, such as lfw.bin or cfp_fp.bin.
name: pack
