from agent import workspace


def pin() -> None:
    """Accept your own edits to frozen/, stages/ and dvc.yaml. Earlier runs keep the code that made them."""
    from agent.library import block_files
    from frozen.guard import pins

    home = workspace.enter()
    pins.pin(home, block_files(home))
    print(f"Pinned {pins.verify()}. Commit {pins.MANIFEST} with your change.")
