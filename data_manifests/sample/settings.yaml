# What the sample runs with, where conf/params.yaml says `default` or nothing. No other dataset gets these.
aggregate:
  quality: fitted
  whiten: true
