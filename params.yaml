# A preset, or the path of a dataset spec. docs/reference.md lists every key and its default.
dataset: simulated

# Notes for `dvc exp show`. The judge checks the prediction, e.g. "GAUC on cold users up by 0.002".
experiment:
  hypothesis: The starting blocks
  parent: ""
  mechanism: ""
  prediction: null
  origin: person

# Whatever the blocks read with ctx.param. The only section that a researcher may change.
model:
  loss: bce

runner:
  seeds: 3

judge:
  control: baseline  # or the hash of an earlier candidate
  select_on: folds

ensemble:
  members: []

finalize:
  submit: false
