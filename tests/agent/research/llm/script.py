"""Replies for a scripted model. Run as a program, it is a `command` provider that plays a JSON list."""

import json
import sys
from pathlib import Path

APPROVE = {"reason": "Sound.", "prediction_follows": True, "diff_matches": True}
OBJECT = {"reason": "The diff does something else.", "prediction_follows": True, "diff_matches": False}
ABANDON = {"diagnosis": "The idea needs the label.", "action": "abandon", "blocks": [], "params": ""}


def idea(hypothesis, **fields):
    blank = {"bottleneck": "b", "mechanism": "m", "action": "change", "library_model": "", "params": ""}
    claim = {"metric": "primary", "slice": "all", "direction": "up", "size": 0.001}
    return {**blank, "rewrite": [], "plan": "", **claim, "hypothesis": hypothesis, **fields}


def code(**blocks):
    return {"blocks": [{"name": name, "source": source} for name, source in blocks.items()]}


def patch(name, old, new):
    return {"patches": [{"name": name, "old": old, "new": new}]}


def ask(*questions):
    return {"action": "ask", "questions": questions}


def rewrite(hypothesis, **blocks):
    return [idea(hypothesis, rewrite=list(blocks)), code(**blocks), APPROVE]


def repair(**blocks):
    return {"diagnosis": "A slip.", "action": "repair", "params": "", **code(**blocks)}


if __name__ == "__main__":
    # The reply follows from the transcript's length, so a call that is killed half-way can be repeated.
    replies, transcript = json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2])
    sys.stdin.read()
    print(json.dumps(replies[transcript.read_bytes().count(b"\n") if transcript.exists() else 0]))
