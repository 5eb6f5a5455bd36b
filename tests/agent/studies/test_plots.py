from xml.etree import ElementTree

from agent.studies import plots


def texts(plot):
    return {each.text for each in ElementTree.fromstring(plot).findall(".//{*}text")}


def test_a_plot_is_well_formed_whatever_its_title_and_the_same_each_time():
    arguments = ("A & B\n<$1 or $2>\0", "gain", [("first", 2, 1, 4), ("second", 3, 2, 5)])
    assert {"A & B", "<$1 or $2>", "first", "second"} <= texts(plots.intervals(*arguments))
    assert plots.intervals(*arguments) == plots.intervals(*arguments)


def test_a_scatter_names_its_series_and_its_callouts():
    plot = plots.scatter("title", "x", "y", {"Honest": [(1, 10), (5, 50)], "Leak": []}, {"best": (5, 50)})
    assert {"Honest", "Leak", "best"} <= texts(plot)
