from agent import workspace


def pin() -> None:
    """Accept your own edits to frozen/, stages/ and dvc.yaml. Earlier runs keep the code that made them."""
    from frozen.guard import pins

    pins.pin(workspace.enter())
    print(f"Pinned {pins.verify()}. Commit {pins.MANIFEST} with your change.")
