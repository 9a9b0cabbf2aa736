package edgefile

import (
	"strings"
	"testing"
)

func TestArrows(t *testing.T) {
	none := Options{}
	check(t, EdgeList, []readCase{
		{"1 -> 2\n3 -> 4\n", none, "1>2 3>4; read edges from column 1 to column 3 (‹src›"},
		{"1\t=>\t2\n3\t=>\t4\n", indexed, "1>2 3>4;"},
		{"a → b\nc --> d # last\n", keyed, "a>b c>d;"},
		{"\"New York\" -> Boston\n", none, "New York>Boston;"},
		{"2 <- 1\n4 <- 3\n", none, "1>2 3>4;"},
		{"source -> target\n1 -> 2\n", none, "1>2;"},
		{"1 -> 2 0.5\n", Options{Weight: "4"}, "1>2 *0.5;"},
		{"1 -- 2\n", none, `1>2; read edges from column 1 to column 3 (‹src› and ‹dst› choose); read each "--" as one edge`},
		{"1 -> 2\n", Options{Src: "3", Dst: "1"}, "2>1;"},
		{"src,dst\na,->\na->b,c\n", keyed, "a>-> a->b>c;"},

		{strings.Repeat("1 -> 2\n", 3000) + "3 <- 4\n", none, `in:3001: expected "->" between the ids, as in other rows, found "<-"`},
		{"1 -> 2;\n3 -> 4;\n", none, `in:1: the id "2;" after the arrow ends in punctuation`},
		{"1->2\n3->4\n", none, `in:1: "1->2" has an arrow that does not stand alone`},
		{"1 ->2\n3 ->4\n", none, `in:1: "1 ->2" has an arrow`},
		{"1 -> 2, 3\n4 -> 5, 6\n", none, `in:1: "1 -> 2,3" has an arrow`},
		{"New York -> Boston\nNew Haven -> Boston\n", keyed, `in:1: "New York -> Boston" has an arrow`},
		{"a b 1\nb c 2\nc -> d\n", none, `in:3: the id "->" is an arrow`},
		{"1 2\n3 4\n5 -> 6\n", none, `in:3: expected 2 fields separated by spaces, found 3 in "5 -> 6" (either every row`},
	})
}
