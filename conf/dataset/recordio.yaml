# A training set in RecordIO, such as MS1M or Glint360K. The root is train.rec or its folder.
name: recordio
