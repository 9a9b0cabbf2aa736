package edgefile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/format/table"
)

func TestRowNames(t *testing.T) {
	none, header := Options{}, Options{Header: table.HeaderYes}
	long := "paper ref\n"
	for i := range 10 {
		long += fmt.Sprintf("%d 7 8\n", i+1)
	}
	const short = `in:1: "paper", "ref" has one field fewer than the rows below it; if they start with row names`
	check(t, EdgeList, []readCase{
		{"from to\n1 5 6\n2 7 8\n", none, "5>6 7>8; took column 1 as row names"},
		{"from to\n1 5 6\n", none, "5>6;"},
		{"to\tfrom\tw\n1\tb\ta\t0.5\n2\td\tc\t2\n", Options{Weight: "w"}, "a>b c>d *0.5 *2;"},
		{"V1,V2\n1,5,6\n2,7,8\n", none, "5>6 7>8;"},
		{"Citations\nfrom to\n1 5 6\n2 7 8\n", none, "5>6 7>8;"},
		{long, none, strings.Repeat("7>8 ", 9) + "7>8;"},
		{"\"paper\" \"ref\"\n\"e4\" 5 6\n\"e9\" 7 8\n", none, "5>6 7>8;"},
		{"paper ref\n4 5 6\n9 7 8\n", header, "5>6 7>8;"},
		{"paper ref\ne4 a b\ne9 c d\n", Options{Src: "ref", Dst: "paper"}, "b>a d>c;"},

		{"paper ref\n4 5 6\n9 7 8\n", none, short},
		{"paper ref\n1 5 6\n2 7 8\n1 9 9\n", none, short},
		{"paper ref\ne4 a b\ne9 c d\n", header, short},
		{"src dst\n4 5 6\n9 7 8\n", none, `in:1: "src", "dst" has one field fewer`},
		{"from to\n1 a b\n2 New York c\n3 d e\n", none, "in:3: expected 3 fields"},

		{"My graph\n1 2 5\n1 3 6\n2 3 7\n", none, "1>2 1>3 2>3; skipped 1 title line"},
		{"My graph\n\n1 2 5\n2 3 6\n3 1 7\n", none, "1>2 2>3 3>1; skipped 1 title line"},
		{"My graph\nwho whom w\n1 2 5\n2 3 6\n", none, "1>2 2>3; skipped 1 title line"},
		{"src,dst\n1,5,\n2,6,\n", none, "1>5 2>6;"},
	})
	check(t, EdgeWeights, []readCase{
		{"x\n1 0.5\n2 7\n", none, "*0.5 *7;"},
		{"\"x\"\n\"1\" 0.5\n\"2\" 7\n", none, "*0.5 *7;"},
	})
	check(t, NodeTimes, []readCase{{"id year\n1 7 2019\n2 9 2020\n", none, "7 9 @2019 @2020;"}})
}
