package edgefile

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/table"
)

// rows writes n lines, in which the verbs are given what fields returns.
func rows(n int, format string, fields func(i int) []any) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, fields(i)...)
	}
	return text.String()
}

func TestEdgesFromJSON(t *testing.T) {
	none := Options{}
	check(t, EdgeList, []readCase{
		{`{"dst":2,"src":1}` + "\n" + `{"src":"a","x":[],"dst":"'=b"}`, none, "1>2 a>'=b;"},
		{`[{"who":"U1","w":1.234,"what":"B1","at":"2024-01-31"}]`, Options{Src: "who", Dst: "what", Time: "at", Weight: "w"}, "U1>B1 @2024-01-31 *1.234; "},
		{"[[1, 2],\n [3, 4], [5, 6]]", none, "1>2 3>4 5>6;"},
		{"[1, 2]\n[3, 4]\n", none, "1>2 3>4;"},
		{`[["a", "b"], ["c", "d"]]`, none, "a>b c>d;"},
		{"[]", none, "; the file has no edges"},

		{`{"a":1,"b":2,"c":3}`, none, "in:1: cannot tell which columns are the ends"},
		{`{"src":1,"dst":null}`, none, `in:1: the id in column 2 ("dst") is missing`},
		{`{"src":1,"dst":2}` + "\n" + `{"src":1}`, none, `in:2: the record lacks "dst"`},
		{`{"src":true,"dst":2}`, none, `in:1: column 1 ("src") holds "true"`},
		{`{"src":{"0":1,"1":2},"dst":{"0":2,"1":3}}`, none, "in: the JSON is one object for the whole table"},
		{`{"src":{"0":1},"dst":{"0":2}}`, none, `in:1: column 1 ("src") holds "{\"0\":1}", not one value; save a record for each edge`},
		{"[[0, 1, 2], [1, 2, 0]]", none, "in:1: the table has 2 rows of 3 fields, and looks like a [2, E] matrix"},
	})
}

func TestEndsThatAreNotTheFirstColumnsAreRefused(t *testing.T) {
	const words = "oslo\tin\tnorway\nbergen\tin\tnorway\nnorway\tborders\tsweden\n"
	for text, want := range map[string]string{
		words: "‹src=1› and ‹dst=3›",
		"<a> <p> <b> .\n<b> <p> <c> .\n<a> <q> <c> .\n":                                               "‹src=1› and ‹dst=3›",
		"r1 a b\nr1 b c\nr1 c d\nr1 a d\n":                                                            "‹src=2› and ‹dst=3›",
		rows(2500, "%d\tfilm.%d\t%d\n", func(i int) []any { return []any{i / 10, i % 3, 2000 + i} }):  "‹src=1› and ‹dst=3›",
		rows(2500, "%d %d %d\n", func(i int) []any { return []any{i / 10, i % 9, 24000 + i*7%999} }):  "‹src=1› and ‹dst=3›",
		"drug,relation,gene,n\na,binds,b,1\n":                                                         `column 2 ("relation") does not`,
		"a,2024-01-31,b\nc,2024-02-01,d\n":                                                            `column 2 does not`,
		"1700000000 1 2\n1700000005 2 3\n1700000009 3 1\n":                                            `column 1 does not`,
		"edge_id,a,b\n0,5,6\n":                                                                        `column 1 ("edge_id") does not`,
		rows(40, "%d %d %d\n", func(i int) []any { return []any{i * 37 % 101, i % 4, i * 53 % 101} }): "‹src=1› and ‹dst=3›",
		rows(40, "%d _r%d %d\n", func(i int) []any { return []any{i * 37 % 11, i % 4, i * 53 % 11} }): "‹src=1› and ‹dst=3›",
		rows(40, "%d %d %d\n", func(i int) []any { return []any{i, i * 7 % 11, i * 5 % 11} }):         "‹format=adjacency›",
	} {
		_, _, err := read(t, strings.NewReader(text), Options{})
		wantError(t, text, err, want)
	}
	check(t, EdgeList, []readCase{
		{words, Options{Src: "1", Dst: "3"}, "oslo>norway bergen>norway norway>sweden;"},
		{"city,hub,distance\n" + rows(40, "%d,%d,%d\n", func(i int) []any { return []any{i, i % 4, i * 53 % 41} }), Options{}, "0>0 1>1"},
		{"a\t\"Weird Al\" Yankovic\nb\t\"x\na\t12\"x\n", Options{}, `a>"Weird Al" Yankovic b>"x a>12"x;`},
		{"user_id:token\titem_id:token\tts:float\n1\t5\t7\n", Options{Time: "ts"}, "1>5 @7;"},
		{"h,r,t\n1,0,2\n", Options{}, "1>2;"},
		{rows(12, "%d,%d,%d\n", func(i int) []any { return []any{i, i + 1, i % 5} }), Options{}, "0>1 1>2 2>3"},
		{rows(12, "%d,tea%d,%d\n", func(i int) []any { return []any{i, i, i%5 + 1} }), Options{}, "0>tea0 1>tea1"},
	})
}

func TestFirstLinesThatDescribeTheFile(t *testing.T) {
	none := Options{}
	check(t, EdgeList, []readCase{
		{"4 3\n1 2 5\n3 4 6\n1 4 1\n", none, "1>2 3>4 1>4;"},
		{"4 4 3\n1 2\n3 4\n1 4\n", none, "1>2 3>4 1>4;"},
		{"4\n3\n1 2\n3 4\n1 4\n", none, "1>2 3>4 1>4;"},
		{"9\n1 2\n3 4\n1 4\n", Options{Header: table.HeaderYes}, "1>2 3>4 1>4;"},
		{"3 2\n0 1\n1 0\n1 2\n2 1\n", none, "in:1: cannot tell whether"},
		{"2\n0 1 0\n1 2 0\n", none, "0>1 1>2;"},
		{"4 3\n1 2\n3 4\n1 4\n", none, `in:1: cannot tell whether "4", "3" is a row or counts the 3 rows`},
		{"4 4 3\n1 2 1\n3 4 1\n1 4 1\n", none, "in:1: cannot tell whether"},
		{"4 3\n1 2\n3 4\n1 4\n", Options{Header: table.HeaderYes}, "1>2 3>4 1>4;"},
		{"4 3\n1 2\n3 4\n1 4\n", Options{Header: table.HeaderNo}, "4>3 1>2 3>4 1>4;"},
		{"4 3\n1 2\n3 4\n1 5\n", none, "4>3 1>2 3>4 1>5;"},
		{"user,item,t,list_of_features\n0,1,5,0.1,0.2\n1,1,6,0.3,0.4\n", Options{Time: "t"}, "0>1 1>1 @5 @6;"},
		{"src,dst,w,t\n0,1,0,5,3,5\n", Options{Weight: "w"}, "in:2: expected 4 fields"},
		{"1::10::5::900000000\n2::11::4::900000200\n", Options{Time: "4"}, "1>10 2>11 @900000000 @900000200;"},
		{"1=+=2\n3=+=4\n", Options{Separator: "=+="}, "1>2 3>4;"},
	})
	for first, want := range map[string]bool{"% sym unweighted": true, "% asym positive": false} {
		if _, info, err := read(t, strings.NewReader(first+"\n1 2\n"), none); err != nil || info.Symmetric != want {
			t.Errorf("%s: symmetric is %v, %v", first, info.Symmetric, err)
		}
	}
}

func TestTwoSpacesOfIDs(t *testing.T) {
	late := "userId,movieId\n" + strings.Repeat("1,500\n", 3000)
	for text, want := range map[string]string{
		"user_id,item_id\n0,0\n1,0\n":          "user item",
		"item_id:token\tuser_id:token\n1\t1\n": "user item",
		"sku,customer,n\na,a,1\n":              "sku customer",
		"% bip unweighted\n1 1\n":              "left right",
		"user,item\nann,tea\n":                 "",
		"user_id,friend_id\n0,1\n1,0\n":        "",
		late:                                   "",
		late + "500,1\n":                       `in:1: the ids of "userId" and "movieId" overlap; pass ‹type=user:to:movie›`,
	} {
		got := ""
		_, _, err := read(t, strings.NewReader(text), Options{SplitTypes: func(src, dst string) bool {
			got = src + " " + dst
			return true
		}})
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), " for two")
		}
		if got != want {
			t.Errorf("%.40q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAdjacencyLists(t *testing.T) {
	lists := Options{Format: "adjacency"}
	check(t, EdgeList, []readCase{
		{"# from NetworkX\n0 3 4\r\n1\n\n2 0 # last\n", lists, "0>3 0>4 2>0;"},
		{"0 3 4\r1 4\r", lists, "0>3 0>4 1>4;"},
		{"a: b, c\nb -> c\n", lists, "a>b a>c b>c;"},
		{"0 " + strings.Repeat("1 ", table.MaxLineBytes), lists, "0>1 0>1"},
		{"0 3 4 5\n1 4\n2 3 5\n", Options{}, `in:2: expected 4 fields separated by spaces, found 2 in "1 4" (if each line lists a node's neighbours, pass ‹format=adjacency›)`},
		{"3 2\n2\n1 3\n2\n", lists, "in: the first line seems to count the nodes and the edges, as in METIS"},
		{": 0\n", lists, "in:1: the line has no node"},
		{"0 1 -1\n", lists, `in:1: the id "-1" is negative`},
	})
}

func TestPartsAreReadAsOneFile(t *testing.T) {
	day := func(value string) []table.Partition { return []table.Partition{{Name: "day", Value: value}} }
	for _, c := range []struct {
		parts []string
		o     Options
		want  string
	}{
		{[]string{"b,a\n1,2\n", "a,b\n3,4\n", `{"a":5,"b":6}`}, Options{}, "1>2 4>3 6>5"},
		{[]string{"dst,src\n1,2\n", "3,4\n"}, Options{}, "2>1 4>3"},
		{[]string{"a,b\nb,c\n", "x,y\n"}, Options{}, "a>b b>c x>y"},
		{[]string{"1,2\n", "3,4\n"}, Options{Time: "day"}, "1>2 3>4 [10 11]"},
		{[]string{"7\n", "8\n"}, Options{Src: "day", Dst: "1"}, "10>7 11>8"},
		{[]string{"1,2\n", "3,4\n5,\n"}, Options{}, "part 1:2: the id in column 2 is missing"},
	} {
		got := &collector{}
		_, err := ReadParts(t.Context(), EdgeList, func(yield func(Part, error) bool) {
			for i, text := range c.parts {
				if !yield(Part{Name: fmt.Sprint("part ", i), Reader: strings.NewReader(text), Partitions: day(fmt.Sprint(10 + i))}, nil) {
					return
				}
			}
		}, c.o, got)
		result := strings.TrimSuffix(fmt.Sprint(got, " ", got.whole), " []")
		if err != nil {
			result = err.Error()
		}
		if result != c.want {
			t.Errorf("%q: got %s, want %s", c.parts, result, c.want)
		}
	}
}

func FuzzNamedFormats(f *testing.F) {
	formats := []string{"adjacency", "jsonl", "text"}
	for i, text := range []string{"0: 1, 2 # x\nb\n", `[{"src":1,"dst":"a","w":[1]}]`, "% bip x\nuser::item::feats\n1::1::2::3\n"} {
		f.Add(text, byte(i))
	}
	f.Fuzz(func(t *testing.T, text string, pick byte) {
		o := Options{Format: formats[int(pick)%len(formats)], SplitTypes: func(_, _ string) bool { return pick&8 == 0 }}
		got, _, err := read(t, strings.NewReader(text), o)
		if err != nil && !strings.HasPrefix(err.Error(), "in:") {
			t.Errorf("the error %q does not name the file", err)
		}
		for _, e := range got.edges {
			if e[0] == "" || e[1] == "" || !utf8.ValidString(e[0]) || !utf8.ValidString(e[1]) {
				t.Fatalf("the sink was given %q", e)
			}
		}
	})
}

func TestAPartitionThatCouldBeAnEndIsNotPassedOver(t *testing.T) {
	for name, refused := range map[string]bool{"user": true, "day": false} {
		part := Part{Name: "in", Reader: strings.NewReader("track,plays\n1,2\n"), Partitions: []table.Partition{{Name: name, Value: "7"}}}
		if _, err := ReadParts(t.Context(), EdgeList, func(yield func(Part, error) bool) { yield(part, nil) }, Options{}, &collector{}); (err != nil) != refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
