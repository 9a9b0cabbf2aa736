package edgefile

import "testing"

// A first value that is dropped would give each later value to the wrong edge or node.
func TestFaultyFirstValue(t *testing.T) {
	none := Options{}
	check(t, EdgeWeights, []readCase{
		{"weight\n０．５\n2\n3\n", none, `in:2: column 1 ("weight"): the weight "０．５" is not a number`},
		{"weight\nunknown\n2\n3\n", none, `in:2: column 1 ("weight"): the weight "unknown" is not a number`},
		{"weight\n\n2\n3\n", none, "in:2: missing weight: the line is empty"},
		{"about 0.5\n2\n3\n", none, `in:1: cannot tell whether "about 0.5" is a header or a faulty value`},
		{"Survey 2024\nw1\n2\n3\n", none, "*2 *3;"},
		{",,\n2\n3\n", none, "*2 *3;"},
		{"Weight\n\nscore\n2\n3\n", none, "*2 *3;"},
	})
	check(t, NodeTimes, []readCase{
		{"year\n2019?\n2020\n2021\n", none, `in:2: column 1 ("year"): the time "2019?"`},
		{"2019?\n2020\n2021\n", none, "in:1: cannot tell whether"},
	})
}
