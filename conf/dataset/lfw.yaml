# Labeled Faces in the Wild: ROOT/<Name>/<Name>_0001.jpg and pairs.txt.
name: lfw
