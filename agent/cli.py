"""The command line: every command in agent/commands/, and how an error becomes an exit code.

`upgrade` and `--version` are in assay/cli.py, because the installed Assay answers them.
"""

import sys

import typer

from agent.commands import (
    adopt,
    check,
    compare,
    evaluate,
    example,
    export,
    init,
    inspect,
    pin,
    predict,
    refresh,
    report,
    restore,
    retest,
    rows,
    run,
    study,
    submit,
    table,
    try_,
    verify,
)
from frozen.errors import ERROR_PREFIX, AssayError

HELP = """Improve a ranking model on an impression log, and report only the gains that are real.

Start with `assay init DIR --log FILE`, then `assay inspect` and `assay run` inside DIR.

`assay --version` prints the installed version and the workspace's.
`assay upgrade` brings the workspace up to the installed one.

Exit codes: 0 done; 1 a check or verification failed; 2 bad input or settings;
75 the provider is down (run again to resume); 130 interrupted (likewise).
"""
COMMANDS = (
    example.example,
    init.init,
    inspect.inspect,
    try_.try_,
    run.run,
    submit.submit,
    table.table,
    export.export,
    refresh.refresh,
    retest.retest,
    evaluate.evaluate,
    check.check,
    rows.rows,
    compare.compare,
    predict.predict,
    report.report,
    verify.verify,
    restore.restore,
    adopt.adopt,
    study.study,
    pin.pin,
)

app = typer.Typer(help=HELP, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in COMMANDS:
    app.command(command.__name__.rstrip("_"))(command)


def main(commands: typer.Typer = app, name: str = "assay") -> None:
    try:
        commands(prog_name=name)
    except (AssayError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 2))
