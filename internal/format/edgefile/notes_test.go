package edgefile

import (
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
)

func TestNoEdgesIsNoted(t *testing.T) {
	for _, c := range []struct {
		data  string
		o     Options
		edges int
	}{
		{"src,dst\n", Options{}, 0},
		{"# FromNodeId\tToNodeId\n", Options{}, 0},
		{"follower,followed\n", indexed, 0},
		{"follower,followed\n", Options{Header: table.HeaderYes}, 0},
		{coordinate + "pattern general\n3 3 0\n", Options{}, 0},
		{string(array(t, npy.Int64, []int64{}, 2, 0)), Options{}, 0},
		{"src,dst\n1,2\n", Options{}, 1},
		{string(array(t, npy.Int64, []int64{1, 2}, 2, 1)), Options{}, 1},
		{string(fixture(t, "csr.npz")), Options{}, 4},
		{string(fixture(t, "coo.npz")), Options{}, 4},
	} {
		got, info, err := read(t, strings.NewReader(c.data), c.o)
		if err != nil || len(got.edges) != c.edges || slices.Contains(info.Notes, "the file has no edges") != (c.edges == 0) {
			t.Errorf("%.60q: got %q with the notes %q, %v", c.data, got, info.Notes, err)
		}
	}
}

func TestAssumedEndsAreNoted(t *testing.T) {
	for _, c := range []struct {
		text string
		o    Options
		want string
	}{
		{"followed,follower\n1,2\n", Options{}, `read edges from column 1 ("followed") to column 2 ("follower") (‹src› and ‹dst› choose)`},
		{"a,b,t\n1,2,3\n", Options{Time: "t"}, `read edges from column 1 ("a") to column 2 ("b") (‹src› and ‹dst› choose)`},
		{"a,b\n1,2\n", Options{Src: "a"}, `read edges from column 1 ("a") to column 2 ("b") (‹src› and ‹dst› choose)`},
		{"a,b\n1,2\n", Options{Src: "a", Dst: "b"}, ""},
		{"src,dst\n1,2\n", Options{}, ""},
		{"1,2\n", Options{}, ""},
	} {
		_, info, err := read(t, strings.NewReader(c.text), c.o)
		notes := slices.DeleteFunc(info.Notes, func(note string) bool { return !strings.HasPrefix(note, "read edges") })
		if err != nil || strings.Join(notes, "") != c.want {
			t.Errorf("%q: got %q, %v, want %q", c.text, notes, err, c.want)
		}
	}
}

func TestDayNumbersAreNoted(t *testing.T) {
	for text, want := range map[string]string{
		"45339.5\n45296.4375\n": "@45339.5 @45296.4375; took times such as 45296.4375 as numbers; if they are a spreadsheet's day numbers, save them as dates",
		"7\n45296\n":            "@7 @45296; ",
		"45296\n99999\n":        "@45296 @99999; ",
	} {
		if got := outcome(t, EdgeTimes, strings.NewReader(text), Options{}); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
