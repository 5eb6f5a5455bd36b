models:
  fm:
    about: A factorisation machine in torch, trained with BCE, within-list BPR or LambdaRank.
    blocks: {build_features: fields, build_model: fm, build_loss: ranking, train: adam, infer: network, combine: mean}
    params: {loss: bce}
  deepfm:
    about: DeepFM with DIN attention over the user's latest items, and optional auxiliary heads.
    blocks: {build_features: sequence, build_model: deepfm, build_loss: multitask, train: adam, infer: network, combine: mean}
  linear:
    about: A linear model with crosses and a prior for each field, pointwise or pairwise.
    blocks: {build_features: crosses, build_model: priors, build_loss: slopes, train: newton, infer: terms, combine: mean}
    params: {loss: pointwise}
  gbdt:
    about: LightGBM LambdaRank on positive rates from other days.
    blocks: {build_features: rates, build_model: trees, build_loss: objective, train: boost, infer: booster, combine: mean}
    params: {loss: lambdarank}

reference: [fm, linear, gbdt]

# "on" is quoted because YAML reads the bare word as true.
moves:
  - name: linear
    model: linear
    hypothesis: Shrunk linear terms beat embeddings on sparse ids
    mechanism: Most ids have few rows, and a prior for each field shrinks them by how little is known.
    gain: 0.007
    cost: 3
  - name: linear-pairwise
    "on": linear
    params: {loss: pairwise}
    hypothesis: A pairwise loss fits the linear model to the metric
    mechanism: Only differences within a list are scored, so only they should move the weights.
    gain: 0.001
    cost: 6
  - name: gbdt
    model: gbdt
    hypothesis: Trees find interactions among other days' rates
    mechanism: Rates from other days look the same in training as in scoring, and trees combine them freely.
    gain: 0.005
    cost: 10
  - name: deepfm
    model: deepfm
    hypothesis: A network over fields and recent items adds signal
    mechanism: A hidden layer learns interactions beyond pairs, and attention finds the related past items.
    gain: 0.004
    cost: 20
  - name: fm-bpr
    model: fm
    params: {loss: bpr}
    hypothesis: BPR spends the FM's capacity on order within a list
    mechanism: A user's overall rate cancels in each pair, so the vectors learn only what ranks.
    gain: 0.003
    cost: 12
