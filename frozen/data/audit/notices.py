"""What the user is told about a suspect column or clock, whether the audit or the judge found it."""


def notice(name: str, header: str, evidence: str) -> str:
    if name == "time":
        return (
            f"The order of times in {header!r} {evidence}. If rows are stamped when the user acts, set "
            "`time_is: acted`. If they are stamped when shown, list the column under `trusted` in the spec."
        )
    return (
        f"Column {header!r} {evidence}. If it is not known before the impression, take it out of the spec. "
        "If it is, list it under `trusted`."
    )


def repeats_notice(time_header: str) -> str:
    return (
        "Rows that repeat an earlier row of the same list and item give the label away, and `duplicates: "
        "keep` keeps them. If they are retries or the rows of actions, take that key out of the spec. If the "
        f"item was really shown again, list {time_header!r} under `trusted`."
    )
