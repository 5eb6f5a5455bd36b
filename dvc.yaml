# frozen/pins.json stands for all of frozen/ and stages/: no stage runs unless they match it.
stages:
  fetch:
    cmd: python -m stages.fetch
    always_changed: true
    params: [dataset]
    outs:
      - out/source.json: {persist: true}  # for a clone that has pulled the frozen log, and lacks the raw one
      - out/attempt.json
  freeze:
    cmd: python -m stages.freeze
    deps: [frozen/pins.json, out/source.json]
    outs: [out/frozen]
  baseline:
    cmd: python -m stages.baseline
    deps: [frozen/pins.json, out/frozen]
    outs: [out/baseline]
  guard:
    cmd: python -m stages.guard
    deps: [frozen/pins.json, out/frozen, out/attempt.json, blocks]
    params: [model, runner, judge]
    outs: [out/guard.json]
  validate:
    cmd: python -m stages.validate
    deps: [frozen/pins.json, out/frozen, out/attempt.json, blocks, out/guard.json]
    params: [model, runner]
    outs: [out/validate]
  judge:
    cmd: python -m stages.judge
    deps: [frozen/pins.json, out/frozen, out/attempt.json, blocks, out/baseline, out/validate]
    params: [model, runner, judge, experiment.prediction]
    outs:
      - results/judgement.json: {cache: false}
      - results/curve.csv: {cache: false}
      - results/folds.csv: {cache: false}
  ensemble:
    cmd: python -m stages.ensemble
    deps: [frozen/pins.json, out/frozen, results/judgement.json]
    params: [runner, judge.select_on, ensemble]
    outs:
      - results/portfolio.json: {cache: false}
  finalize:
    cmd: python -m stages.finalize
    deps: [frozen/pins.json, out/frozen, out/baseline, results/judgement.json, results/portfolio.json]
    params: [runner, judge, ensemble, finalize]
    metrics:
      - results/metrics.json: {cache: false}
      - results/test.json: {cache: false}
    outs: [out/final]

plots:
  - results/curve.csv: {x: step, y: value, template: stages/curves.json, title: Training curves}
  - results/folds.csv: {x: gain, y: window, template: bar_horizontal, title: Gain over the control}
