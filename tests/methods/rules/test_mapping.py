from riskfold.methods.rules.published import load_rule


def test_a_rule_at_another_week_says_so_in_its_labels():
    schema = load_rule("ruberg2011").schema_for({"week2": "week4"})
    assert schema.predictors[1].label == "A drop of 2 or more by week 4 in P4 (excitement)"
    assert {v.name: v.label for v in schema.inputs}["week4.P1"] == "P1 delusions at week 4"
