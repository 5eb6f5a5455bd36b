from agent.commands.options import DatasetName, open_workspace


def try_(dataset: DatasetName = None) -> None:
    """Run your blocks on a sample, with their prints, breakpoints and whole tracebacks. It is not kept."""
    from agent.research import sample
    from agent.research.trying import try_out
    from frozen.candidate import Candidate

    home, params = open_workspace(dataset)
    candidate = Candidate.from_blocks(home / "blocks", params.model)
    print(
        *try_out(candidate, sample.Sample.load(sample.prepare(home, params.dataset)), params.runner), sep="\n"
    )
