import numpy as np

from knnflow.model.answers import AmountAnswers
from knnflow.prediction.flags import Flagger, in_words
from tests.prediction.conftest import ward
from tests.tables import cases_of


def test_a_flag_names_its_columns_and_is_not_raised_for_what_was_ordinary(model):
    cases = ward(5, seed=1).assign(albumin=np.nan)
    cases.loc[1, ["age", "height"]] = np.nan
    cases.loc[2, "unit"], cases.loc[3, "age"] = "east", 130
    answers = model.predict(cases)
    flags = [set(text.split(";")) - {"", "uncertain", "unusual"} for text in answers["flags"]]
    assert flags == [
        set(),
        {"imputed", "imputed:age", "imputed:height"},
        {"unseen_category", "unseen_category:unit"},
        {"breaks_rule", "breaks_rule:age"},
        set(),
    ]
    assert answers["prediction"].notna().all()


def test_many_labs_that_are_each_seldom_missing_do_not_flag_most_cases():
    random = np.random.default_rng(0)
    rates = np.linspace(0, 0.05, 30)
    training, new = (cases_of(np.where(random.random((2000, 30)) < rates, np.nan, 1)) for _ in "12")
    answers = AmountAnswers({"too_many_missing": np.zeros(2000, bool)}, *np.zeros((3, 2000)))
    flagged = [text != "" for text in Flagger.of(training).texts(new, answers, {})]
    assert np.isnan(new.values).any(axis=1).mean() > 0.4
    assert 0.01 < np.mean(flagged) < 0.07


def test_people_read_each_flag_once():
    assert in_words("unusual;imputed;imputed:crp;imputed:a:b") == "unusual, imputed (crp, a:b)"
