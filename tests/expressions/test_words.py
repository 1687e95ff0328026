import pytest

from riskfold.core.recipe import Recipe
from riskfold.scales.glossary import Glossary

RECIPE = Recipe.model_validate(
    {
        "data": {"id": "id", "time_unit": "days", "scales": ["panss"]},
        "timepoints": {"baseline": {"at": 0}, "week8": {"at": 56}},
        "variables": {"egfr": {"label": "eGFR", "unit": "mL/min"}, "bmi": {"label": "Body mass index"}},
        "derived": {"core": "count(baseline.P2 >= 4, baseline.P3 >= 4)", "bmi": "weight / height ^ 2"},
    }
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "reduction(baseline.panss_total, week8.panss_total, floor=0) >= 30",
            "a fall of at least 30% in PANSS total from baseline to week 8",
        ),
        (
            "reduction(baseline.panss_total, week8.panss_total) > 50",
            "a fall of more than 50% in PANSS total from baseline to week 8, counted above a minimum of 30",
        ),
        ("Baseline.p1 - week8.P1 >= 2", "a fall of at least 2 in P1 delusions from baseline to week 8"),
        ("60 > EGFR", "eGFR is under 60 mL/min"),
        ("not egfr < 60", "eGFR is at least 60 mL/min"),
        ("status in ('pCR', 'PR', 'SD')", "status is recorded as “pCR”, “PR” or “SD”"),
        ("status == 'died'", "status is recorded as “died”"),
        ("not status == 'died'", "status is not recorded as “died”"),
        ("a and (b or not c)", "a and (b or not c)"),
        ("(a + b) * c - d / (e - 1) > 2", "(a + b) × c − (d ÷ (e − 1)) is over 2"),
        ("event_within(follow_up, died, days=90)", "died within 90 days"),
        (
            "sustained(week8.andreasen_severity, days=180, max_gap=100)",
            "Remission by severity alone (Andreasen) at week 8, sustained for 180 days",
        ),
        (
            "core >= 2 and bmi > 30",
            "(at least 2 of these: P2 conceptual disorganization at baseline is at least 4; "
            "P3 hallucinatory behavior at baseline is at least 4) and Body mass index is over 30",
        ),
        ("not missing(log(serum_mRNA))", "the logarithm of serum mRNA is known"),
        ("Died in hospital?", "Died in hospital?"),
    ],
)
def test_an_expression_in_words(text, words):
    assert Glossary(RECIPE).words(text) == words
