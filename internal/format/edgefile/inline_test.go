package edgefile

import "testing"

func TestCommentsAtTheEndsOfRows(t *testing.T) {
	none := Options{}
	check(t, EdgeList, []readCase{
		{"1 2\n3 4 # a note\n5 6\n", none, "1>2 3>4 5>6; skipped a # comment at the end of 1 row, from line 2"},
		{"1 2 # first of all\n3 4 # next\n5 6\n", none, "1>2 3>4 5>6; skipped a # comment at the end of 2 rows"},
		{"1,2 # one, two\n3,4\n5,6,# three\n", none, "1>2 3>4 5>6; skipped a # comment at the end of 2 rows"},
		{"1,2 # one\n3,4 # two\n", none, "1>2 3>4; skipped"},
		{"1\t2\t# one\n3\t4 # two\n", indexed, "1>2 3>4; skipped"},
		{"a b # one\nb c\n", keyed, "a>b b>c;"},
		{"a,b,0.5 # one\nb,c,2\n", Options{Weight: "3"}, "a>b b>c *0.5 *2;"},
		{"1 2 2024-01-31 10:30 # late\n", Options{Time: "3"}, "1>2 @2024-01-31T10:30:00Z;"},

		{"src,dst,# of calls\n1,2,3\n", Options{Weight: "# of calls"}, "1>2 *3;"},
		{"src,dst,tag,w\n1,2,# x,3\n4,5,7 # y,6\n", Options{Weight: "w"}, "1>2 4>5 *3 *6;"},
		{"src,dst\n1,2 # x\n", keyed, "1>2 # x;"},
		{"src,dst\na,\"Flat # 2\"\nC#,#\n", none, "a>Flat # 2 C#>#;"},

		{"src,dst\na,b # note\n", none, `in:2: the id "b # note" seems to end in a comment`},
		{"src,dst\na,b\nb,c # x, y\n", none, `in:3: expected 2 fields separated by commas, found 3 in "b,c # x, y" (if it ends in a comment`},
		{"1 2\n3 4 #note\n", none, `in:2: expected 2 fields separated by spaces, found 3 in "3 4 #note" (a comment needs a space after its #)`},
		{"1 2\n3 4 // note\n", none, `in:2: expected 2 fields separated by spaces, found 4 in "3 4 // note" (only # starts`},
		{"1,2\n3,4#note\n5,6\n", none, `in:2: the id "4#note" is not a number (a comment needs a space on each side`},
	})
	check(t, EdgeWeights, []readCase{{"0.5 # low\n2 # high, for once\n", none, "*0.5 *2; skipped a # comment"}})
	check(t, NodeTimes, []readCase{{"id,time\na,5 # new\nb,6\n", none, "a b @5 @6;"}})
}
