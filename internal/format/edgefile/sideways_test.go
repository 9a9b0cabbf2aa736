package edgefile

import (
	"strings"
	"testing"
)

func TestSidewaysMatrix(t *testing.T) {
	none := Options{}
	twoRows := func(field string, n int) string { return strings.Repeat(strings.Repeat(field+" ", n)+"\n", 2) }
	const float = "1.000000000000000000e+00"
	check(t, EdgeList, []readCase{
		{"0 1 2\n1 2 0\n", none, "in:1: the table has 2 rows of 3 fields, and looks like a [2, E] matrix"},
		{"# edge_index\n0,1,2,2\n1,2,0,1\n", indexed, "in:2: the table has 2 rows of 4 fields"},
		{",0,1,2\n0,5,6,7\n1,6,7,5\n", none, "in:2: the table has 2 rows of 4 fields"},
		{"0,1,2,3\n5,6,7,8\n6,7,8,5\n", none, "in:1: the table has 3 rows of 4 fields"},
		{"V1 V2 V3\n1 5 6 7\n2 6 7 5\n", none, "in:2: the table has 2 rows of 4 fields"},
		{"src,0,1,2\ndst,1,2,0\n", none, "in:1: the table has 2 rows of 4 fields"},
		{twoRows(float, 5), none, "in:1: the table has 2 rows of 5 fields"},
		{twoRows(float, 30_000), none, "in:1: the table has 2 rows of 30000 fields"},
		{twoRows(float, 50_000), none, "in:1: the line is longer than the limit of 1 MiB; if the file is a [2, E] matrix"},
		{twoRows("7", 70_000), none, "in:1: the row has more than 65536 fields, which is the limit; if the file is a [2, E] matrix"},
		{"[[0 1 2]\n [1 2 0]]\n", none, "in: this looks like a printed array"},
		{"tensor([[0, 1, 2],\n        [1, 2, 0]])\n", none, "in: this looks like a printed array"},

		{"0 1\n2 3\n", none, "0>1 2>3;"},
		{"0 1 2\n1 2 0\n", Options{Src: "1", Dst: "2"}, "0>1 1>2;"},
		{"0 1 2\n1 2 0\n", Options{Weight: "3"}, "0>1 1>2 *2 *0;"},
		{"0 1 0.5\n1 2 1\n", none, "0>1 1>2;"},
		{"a b w\n0 1 2\n1 2 0\n", none, "0>1 1>2;"},
		{"0 1 2\n1 2 0\n2 0 1\n", none, "0>1 1>2 2>0;"},
	})
}
