cnn:
  model: colours:Colours
  options: {bins: 5}
channels:
  colours: {}
