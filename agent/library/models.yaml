models:
  fm:
    about: A factorisation machine in torch, trained with BCE, within-list BPR or LambdaRank.
    follows: factorisation machines (Rendle, 2010), BPR (Rendle et al., 2009) and LambdaRank (Burges et al., 2006)
    blocks: {build_features: fields, build_model: fm, build_loss: ranking, train: adam, infer: network, combine: mean}
    params: {loss: bce}
  deepfm:
    about: DeepFM with DIN attention over the user's latest items, and optional auxiliary heads.
    follows: DeepFM (Guo et al., 2017), DIN (Zhou et al., 2018) and DCN V2 (Wang et al., 2021)
    blocks: {build_features: sequence, build_model: deepfm, build_loss: multitask, train: adam, infer: network, combine: mean}
  linear:
    about: A linear model with crosses and a prior for each field, pointwise or pairwise.
    follows: generalised linear mixed models, as in GLMix (Zhang et al., 2016)
    blocks: {build_features: crosses, build_model: priors, build_loss: slopes, train: newton, infer: terms, combine: mean}
    params: {loss: pointwise}
  gbdt:
    about: LightGBM LambdaRank on positive rates from other days.
    follows: LambdaMART (Burges, 2010) in LightGBM (Ke et al., 2017)
    blocks: {build_features: rates, build_model: trees, build_loss: objective, train: boost, infer: booster, combine: mean}
    params: {loss: lambdarank}
  stack:
    about: Trees that correct a linear model, from its terms as fitted on other days.
    follows: stacked generalisation (Wolpert, 1992)
    blocks: {build_features: crosses, build_model: priors, build_loss: slopes, train: stack, infer: call, combine: mean}
    params: {sessions: true, outcomes: 0}
  ease:
    about: A linear model plus EASE, item-to-item collaborative filtering among the popular items.
    follows: EASE (Steck, 2019)
    blocks: {build_features: crosses, build_model: priors, build_loss: slopes, train: ease, infer: call, combine: mean}
  additive:
    about: Smooth curves for the expressions that a scan of history finds, plus a weight for each code.
    follows: &additive generalised additive models (Hastie and Tibshirani, 1986) and gradient boosting (Friedman, 2001)
    blocks: &finds {build_features: finds, build_model: blend, build_loss: within, train: blend, infer: call, combine: mean}
    params: {share: 0.0, corrections: 0}
  forest:
    about: Boosted trees on the raw columns, the calendar, the scan's finds and the codes' weights.
    follows: *additive
    blocks: *finds
    params: {share: 1.0}
  blend:
    about: The additive model, corrected by small trees and blended with the forest.
    follows: *additive
    blocks: *finds

reference: [fm, linear, gbdt]

params:
  finds: most formulas that the scan keeps
  rescan: add many weak terms
  share: weight of the trees that stand alone
  corrections: most trees that correct the additive model
  trees: most trees
  leaves: in a tree
  recency: halvings of a row's weight across history
  trials: further tree settings to try
  tree_rows: latest rows that trees get
  outcomes: how many of the log's other outcomes are auxiliary targets
  dim: of an embedding
  l2: penalty on embeddings
  sources: whose columns are fields
  sessions: add the place in the session
  cross_sd: prior spread of a user's tastes
  smoothing: prior rows of a rate
  auxiliary: weight of the other outcomes' losses
  length: past items attended to
  horizon: days for which feedback is hidden
  cross_layers: of a cross network

# "on" is quoted because an upgrade from 0.1.0 reads this file as YAML 1.1, where the bare word is true.
moves:
  - name: scan
    kind: features
    model: blend
    hypothesis: A scan finds what the columns only imply
    mechanism: Ratios, matches, ages and counts of earlier rows say what no single column does.
    gain: 0.02
    cost: 10
  - name: rescan
    kind: features
    "on": blend
    params: {rescan: true}
    hypothesis: The residuals hold weak terms that add up
    mechanism: Numbers that each fall short of a find can still help together, if their slopes are shrunk hard.
    gain: 0.001
    cost: 8
    needs: [residuals]
  - name: additive
    model: additive
    hypothesis: The finds need no trees on top
    mechanism: Where a few smooth terms explain the label, trees only add noise.
    gain: 0.003
    cost: 5
    needs: [findings]
  - name: forest
    model: forest
    hypothesis: Trees find how the finds and the columns interact
    mechanism: On their own they are free of the sum, and the portfolio can weigh them against it.
    gain: 0.002
    cost: 10
    needs: [findings]
    thorough: true
  - name: blend-recency
    kind: settings
    model: blend
    params: {recency: 2.5}
    hypothesis: The trees should trust recent rows more
    mechanism: Appeal drifts, and the latest rows also have the longest past, as the rows to score will.
    gain: 0.001
    cost: 6
    thorough: true
  - name: blend-tuned
    kind: settings
    model: blend
    params: {trials: 6}
    hypothesis: Other tree settings suit this log better
    mechanism: A holdout in history chooses among settings, and the mean of the best three errs less than one.
    gain: 0.002
    cost: 20
    thorough: true
  - name: blend-large
    model: blend
    params: {tree_rows: 20000000, leaves: 63, recency: 3.5}
    hypothesis: Larger trees on all rows use a large log
    mechanism: More rows support more leaves, and recency weights keep the old rows from misleading.
    gain: 0.004
    cost: 30
    needs: [large_log]
    thorough: true
  - name: linear
    model: linear
    hypothesis: Shrunk linear terms beat embeddings on sparse ids
    mechanism: Most ids have few rows, and a prior for each field shrinks them by how little is known.
    gain: 0.008
    cost: 3
  - name: linear-sessions
    kind: features
    "on": linear
    params: {sessions: true}
    hypothesis: Where a row falls in its session predicts its label
    mechanism: Attention fades along a session, and a quick return or a repeat is rarely a positive.
    gain: 0.001
    cost: 3
    needs: [sessions]
  - name: linear-pairwise
    kind: loss
    "on": linear
    params: {loss: pairwise}
    hypothesis: A pairwise loss fits the linear model to the metric
    mechanism: Only differences within a list are scored, so only they should move the weights.
    gain: 0.0015
    cost: 5
  - name: stack
    model: stack
    hypothesis: Trees can correct what a sum of terms gets wrong
    mechanism: Terms fitted on other days are honest inputs, and trees find where they do not simply add.
    gain: 0.002
    cost: 8
  - name: stack-outcomes
    kind: features
    "on": stack
    params: {outcomes: 1}
    hypothesis: A second outcome sharpens the view of each taste
    mechanism: A graded outcome says more for each row than the label, and trees learn how far to trust it.
    gain: 0.002
    cost: 13
    needs: [outcomes]
  - name: gbdt-pointwise
    model: gbdt
    params: {loss: binary}
    hypothesis: Trees find interactions among other days' rates
    mechanism: Rates from other days look the same in training as in scoring, and trees combine them freely.
    gain: 0.003
    cost: 12
  - name: fm-bpr
    kind: loss
    model: fm
    params: {loss: bpr, l2: 80.0}
    hypothesis: BPR spends the FM's capacity on order within a list
    mechanism: A user's overall rate cancels in each pair, so the vectors learn only what ranks.
    gain: 0.0015
    cost: 8
  - name: gbdt
    kind: loss
    model: gbdt
    hypothesis: LambdaRank trees put their effort at the top of a list
    mechanism: Pairs are weighed by their effect on nDCG, so its errors differ from those of pointwise models.
    gain: 0.0015
    cost: 13
    thorough: true
  - name: deepfm
    model: deepfm
    hypothesis: A network over fields and recent items adds signal
    mechanism: A hidden layer learns interactions beyond pairs, and attention finds the related past items.
    gain: 0.002
    cost: 18
    thorough: true
  - name: linear-wide-crosses
    kind: settings
    "on": linear
    params: {cross_sd: 0.45}
    hypothesis: Users differ in taste more than the prior allows
    mechanism: A wider prior lets a few rows move the weight of a user on a kind of item or context.
    gain: 0.0003
    cost: 3
    needs: [warm_users]
    thorough: true
  - name: ease
    model: ease
    params: {sessions: true}
    hypothesis: Users who agreed on some items will agree on others
    mechanism: Item-to-item regression on residuals carries a user's taste to items that share no column.
    gain: 0.0005
    cost: 6
    needs: [warm_items, warm_users]
    thorough: true
  - name: linear-recency
    kind: settings
    "on": linear
    params: {recency: 1.0}
    hypothesis: Recent rows describe the next window better
    mechanism: Appeal drifts, so old rows should count for less than new ones.
    gain: 0.0002
    cost: 3
    thorough: true
  - name: fm-lambdarank
    kind: loss
    model: fm
    params: {loss: lambdarank, l2: 80.0}
    hypothesis: LambdaRank aims the FM at the top of each list
    mechanism: Weighing pairs by their effect on DCG moves effort to the positions that nDCG counts.
    gain: 0.0005
    cost: 9
    thorough: true
  - name: deepfm-auxiliary
    kind: loss
    "on": deepfm
    params: {auxiliary: 0.3}
    hypothesis: Predicting other outcomes regularises the network
    mechanism: Every outcome trains the same vectors, so rare ids get more signal for each row.
    gain: 0.0005
    cost: 20
    needs: [outcomes]
    thorough: true
  - name: cross-network
    "on": deepfm
    params: {cross_layers: 2}
    hypothesis: Cross layers find interactions of three fields
    mechanism: Each layer multiplies the fields' vectors in once more, which a hidden layer learns only slowly.
    gain: 0.0008
    cost: 20
    thorough: true
  - name: fm-user-columns
    kind: features
    "on": fm
    params: {sources: [context, item, user]}
    hypothesis: A user's own columns help where their history is thin
    mechanism: Their vectors meet those of the item and context, so similar users share a taste.
    gain: 0.0003
    cost: 11
    needs: [user_columns]
    thorough: true
  - name: stack-deeper
    kind: settings
    "on": stack
    params: {leaves: 24}
    hypothesis: Larger trees find interactions that small ones miss
    mechanism: With enough rows, three or four terms together say more than any two.
    gain: 0.0003
    cost: 14
    thorough: true
