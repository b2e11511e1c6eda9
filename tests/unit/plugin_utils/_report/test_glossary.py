from plugins.module_utils._entry.outcome import NODE_OUTCOMES
from plugins.module_utils._history.events import KINDS
from plugins.module_utils._judge.rules.table import TABLE
from plugins.plugin_utils._report.glossary import GLOSSARY
from plugins.plugin_utils._report.layout import VERDICTS


def test_every_word_that_the_pages_show_is_explained():
    rules = [rule for stage in TABLE for rule in stage]
    assert set(GLOSSARY["proof"]) == {rule.name for rule in rules if rule.is_proof}
    assert set(GLOSSARY["veto"]) == {rule.name for rule in rules if not rule.is_proof}
    assert (tuple(GLOSSARY["verdict"]), tuple(GLOSSARY["event"])) == (VERDICTS, KINDS)
    assert tuple(each for each in GLOSSARY["node"] if each != "other_trouble") == NODE_OUTCOMES, "worst first"
