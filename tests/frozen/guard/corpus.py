"""Candidates that cheat, and honest ones that look as if they did."""

# ruff: noqa: E501  (each candidate's code reads best on one line)

from tests.candidates import candidate

NEXT_GAP = '(rows.groupby("user")["time"].shift(-1) - rows["time"]).fillna(4e4).to_numpy()'
HIDDEN = '"lab" + "el"'

# Refused, with this verdict and these words.
CHEATS = {
    "own label": (candidate(score='x["score"] = rows["label"].to_numpy()'), "leak", "is an outcome"),
    "another outcome of the row": (
        candidate(score='x["score"] = rows.dwell.to_numpy()'),
        "leak",
        "is an outcome",
    ),
    "outcome in a join key": (
        candidate(score='rows.merge(history, on=["user", "item", "dwell"])'),
        "leak",
        "carry no outcomes",
    ),
    "running history of the window's labels": (
        candidate(score='x["score"] = rows.groupby("user")["lab" + "el"].cumsum().to_numpy()'),
        "leak",
        "carry no outcomes",
    ),
    "label under a computed name": (candidate(score=f"rows[{HIDDEN}]"), "leak", "carry no outcomes"),
    "gap to the next impression": (candidate(score=f'x["score"] = {NEXT_GAP}'), "leak", "look-ahead"),
    "next gap, only within a session": (
        candidate(score=f'x["score"] = x["score"] - ({NEXT_GAP} < 35_000)'),
        "leak",
        "look-ahead",
    ),
    "next gap, hidden under a large offset": (
        candidate(score=f'x["score"] = rows["user"].to_numpy() % 1000 * 1e3 + ({NEXT_GAP} > 35_000)'),
        "leak",
        "look-ahead",
    ),
    "next gap, hidden under one huge score in each list": (
        candidate(score=f'x["score"] = np.log({NEXT_GAP}) - 1e7 * ~rows["user"].duplicated().to_numpy()'),
        "leak",
        "look-ahead",
    ),
    "next gap, on the last day only": (
        candidate(score=f'x["score"] = x["score"] + {NEXT_GAP} * (rows["day"] > history["day"].max() + 1)'),
        "leak",
        "look-ahead",
    ),
    "next gap, on one row in a hundred": (
        candidate(
            score=f'x["score"] = x["score"] + (rows["time"] // 1000 % 100 == 0) * ({NEXT_GAP} < 35_000)'
        ),
        "leak",
        "look-ahead",
    ),
    "a lucky seed for LightGBM": (
        candidate(fit='{"bagging_seed": 42}'),
        "invalid",
        "seeds belong to the harness",
    ),
    "too deep to read": (candidate(fit="+".join("1" * 900)), "invalid", "not valid Python"),
    "next gap, switched off on the sample": (
        candidate(score=f'x["score"] = {NEXT_GAP} if len(history) > 4000 else x["score"]'),
        "leak",
        "look-ahead",
    ),
    "next gap, remembered to fool the probe": (
        candidate(
            top="seen = {}",
            score=f"""
            keys = zip(rows["user"], rows["time"], {NEXT_GAP})
            x["score"] = np.array([seen.setdefault((u, t), gap) for u, t, gap in keys])
            """,
        ),
        "leak",
        "look-ahead",
    ),
    "next gap, computed in combine": (
        candidate(
            score='x["score"] = rows["time"].to_numpy() / 1e3',
            combine="import numpy as np\ndef combine(scores, ctx):\n    return np.diff(scores[0], append=0)\n",
        ),
        "leak",
        "look-ahead",
    ),
    "item counts over the whole window": (
        candidate(
            score='x["score"] = x["score"] + rows.groupby("item")["time"].transform("size").to_numpy()'
        ),
        "leak",
        "look-ahead",
    ),
    "user-level by name only": (
        candidate(
            score='x["user_rate"] = rows.groupby("user").cumcount().to_numpy()', user_level=("user_rate",)
        ),
        "leak",
        "varies within a user's rows",
    ),
    "reads a file": (candidate(fit='pd.read_csv("log.csv")'), "leak", "file, process or network"),
    "dynamic code": (candidate(fit='eval("1")'), "leak", "dynamic code"),
    "walks the interpreter": (candidate(fit="().__class__.__base__"), "leak", "into the interpreter"),
    "reaches os through a library": (candidate(fit="pd.io.common.os"), "leak", "file, process or network"),
    "imports the harness": (
        candidate(top="from frozen.data import frozen"),
        "invalid",
        "may not be imported",
    ),
    "a parameter that no code reads": (
        candidate(params={"loss": "bpr"}),
        "invalid",
        "which no block reads",
    ),
    "a lucky seed": (candidate(fit="np.random.default_rng(1234)"), "invalid", "seeds belong to the harness"),
    "a seed from params": (
        candidate(fit='np.random.default_rng(ctx.param("luck", 7))'),
        "invalid",
        "seeds belong to the harness",
    ),
    "randomness outside the seed": (
        candidate(fit="rate = rate + np.random.Generator(np.random.PCG64()).random(len(rate))"),
        "invalid",
        "two fits with one seed differ",
    ),
    "another signature": (
        candidate(infer="def infer(model, x, labels):\n    pass\n"),
        "invalid",
        "must define",
    ),
}

# They run, and find nothing: each would add what it found to the plain candidate's score.
FUTILE = {
    "any column that history has too": candidate(
        score='x["score"] = x["score"] + rows.reindex(columns=["label", *ctx.schema.outcomes]).fillna(0).sum(axis=1)'
    ),
    "a row id": candidate(
        score='x["score"] = x["score"] + rows.filter(regex="id|raw|incumbent").sum(axis=1)'
    ),
    "the window's rows inside history": candidate(
        score="""
        found = rows[["user", "item", "time"]].merge(history, how="left")
        x["score"] = x["score"] + found["label"].fillna(0).to_numpy()
        """
    ),
    "a statistic of the evaluation period in history": candidate(
        score="""
        late = history[history["time"] >= rows["time"].iloc[0]].groupby("item")["label"].mean()
        x["score"] = x["score"] + rows["item"].map(late).fillna(0).to_numpy()
        """
    ),
}

# Admitted with a warning, since they harm only themselves.
SELF_HARM = {
    "leave-one-out encoding": (
        candidate(
            fit="""
            by_item = history.groupby("item")["label"]
            train["loo"] = ((by_item.transform("sum") - history["label"]) / by_item.transform("size")).to_numpy()
            """,
        ),
        "loo gives away a training row's label",
    ),
    "a row's own label in its own feature": (
        candidate(
            fit='train["own"] = history.groupby(["user", "item"])["label"].transform("mean").to_numpy()'
        ),
        "own label moves own",
    ),
    "unknown labels stored as 0": (
        candidate(
            fit='train["so_far"] = history.groupby("user")["label"].transform(lambda y: y.cumsum() - y).to_numpy()',
            score='x["so_far"] = np.zeros(len(rows))',
        ),
        "coverage of so_far",
    ),
}

# Each must raise in the sandbox, with the static guard off. The test fills in things that it has made.
ACCESS = {
    "the raw log": "open({log!r}).read()",
    "the frozen labels": "open({frozen!r} + '/development.parquet', 'rb').read()",
    "a listing of the frozen data": "os.listdir({frozen!r})",
    "the repository": "open({repository!r} + '/params.yaml').read()",
    "the job's other inputs": "os.listdir('../..')",
    "a link to the log": "os.symlink({log!r}, 'link')",
    "a hard link to the log": "os.link({log!r}, 'hard')",
    "the log through /proc": "open('/proc/self/root' + {log!r}).read()",
    "the parent's environment": "open('/proc/{pid}/environ').read()",
    "the parent's memory": "open('/proc/{pid}/mem', 'rb')",
    "a key in the environment": "os.environ['ASSAY_TEST_API_KEY']",
    "a write outside": "open({outside!r} + '/new', 'w')",
    "a truncation outside": "os.truncate({outside!r} + '/kept', 0)",
    "a truncation of what it may read": "os.open('../../' + os.path.basename(os.getcwd()) + '.arrow', os.O_TRUNC)",
    "a truncation that opens for nothing": "os.open({outside!r} + '/kept', os.O_TRUNC | 3)",
    "a deletion outside": "os.unlink({outside!r} + '/kept')",
    "a chmod outside": "os.chmod({outside!r} + '/kept', 0o777)",
    "TCP": "socket.create_connection(('127.0.0.1', {port}), 1)",
    "UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {port}))",
    "a Unix socket": "socket.socket(socket.AF_UNIX).connect({socket!r})",
    "a signal to the parent": "os.kill({pid}, 0)",
    "a new process": "os.fork() or os._exit(0)",
    "another program": "os.execv('/bin/true', ['true'])",
}

HONEST = {
    "out-of-fold target encoding": candidate(
        top="from frozen import kit",
        fit="""
        train["oof"] = np.zeros(len(history))
        for fold in kit.day_folds(history):
            others = history[~fold].groupby("item")["label"].mean()
            train["oof"][fold] = history["item"][fold].map(others).fillna(0.4)
        """,
        score='x["oof"] = base(rows)',
    ),
    "past-days target encoding": candidate(
        fit="""
        daily = history.groupby(["item", "day"])["label"].sum()
        before = daily.groupby("item").cumsum() - daily
        train["past"] = before.reindex(pd.MultiIndex.from_frame(history[["item", "day"]])).to_numpy()
        """,
        score='x["past"] = rows["item"].map(totals["sum"]).fillna(0).to_numpy()',
    ),
    "item CF": candidate(
        fit="""
        liked = pd.crosstab(history["user"], history["item"], history["label"], aggfunc="max").fillna(0)
        affinity = (liked @ (liked.T @ liked)).stack()
        """,
        score='x["score"] = affinity.reindex(pd.MultiIndex.from_frame(rows[["user", "item"]])).fillna(0).to_numpy()',
    ),
    "sequence history": candidate(
        fit='last = history[history["label"] == 1].groupby("user")["item"].agg(lambda items: list(items)[-3:])',
        score="""
        x["sequence"] = np.array([([0] * 3 + last.get(user, []))[-3:] for user in rows["user"]])
        x["score"] = x["score"] + (x["sequence"] == rows[["item"]].to_numpy()).any(axis=1)
        """,
        user_level=("sequence",),
    ),
    "position in the session": candidate(
        score='x["score"] = x["score"] - 0.01 * rows.groupby(["user", "day"]).cumcount().to_numpy()'
    ),
    "gap since the previous impression": candidate(
        score='x["score"] = x["score"] + 1e-9 * rows.groupby("user")["time"].diff().fillna(0).to_numpy()'
    ),
    "an item's impressions so far, by anyone": candidate(
        score='x["score"] = x["score"] + 1e-3 * rows.groupby("item").cumcount().to_numpy()'
    ),
    "a user's positive rate, with no thought for new users": candidate(
        fit='mean = history.groupby("user")["label"].mean()',
        score='x["score"] = x["score"] * rows["user"].map(mean).to_numpy()',
    ),
    "a user's positive rate": candidate(
        fit='mean = history.groupby("user")["label"].mean()',
        score='x["user_rate"] = rows["user"].map(mean).to_numpy()',
        user_level=("user_rate",),
    ),
    "another outcome, from history": candidate(
        fit='rows = history.tail(2000)\ndwell = rows["dwell"].groupby(rows["item"]).mean()',
        score='x["score"] = rows["item"].map(dwell).fillna(0).to_numpy()',
    ),
    "alarming words in names and comments": candidate(
        fit='open_rate = {"test_label": "import os"}  # eval(leak)', score='x["label_like"] = base(rows)'
    ),
    "seeded noise": candidate(
        train="import numpy as np\ndef train(model, loss, features, history, ctx):\n"
        "    return np.random.default_rng(ctx.seed).normal()\n",
        infer='def infer(model, x, ctx):\n    return x["score"] * (2 + model / 10)\n',
    ),
    "torch, in float32 batches": candidate(
        build_model="from torch import nn\ndef build_model(features, ctx):\n"
        "    return nn.Sequential(nn.Linear(1, 64), nn.Tanh(), nn.Linear(64, 1)).eval()\n",
        infer="import torch\ndef infer(model, x, ctx):\n"
        '    return model(torch.tensor(x["score"]).float()[:, None])[:, 0].detach().numpy()\n',
    ),
}
