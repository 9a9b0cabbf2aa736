package edgefile

import (
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/format/table"
)

var (
	keyed   = Options{IDs: [2]IDs{IDsKey, IDsKey}}
	indexed = Options{IDs: [2]IDs{IDsIndex, IDsIndex}, Limit: [2]int64{100, 100}}
)

func TestUntidyTablesGiveTheCleanResult(t *testing.T) {
	for _, text := range []string{
		"1 2\n3 4\n",
		"\ufeffsource,target\r\n1,2\r\n3,4",
		"Weight; TARGET ; Source_ID \n0,5;2;1\n1,5;4;3\n",
		"sep=;\npaper;ref\n1;2\n3;4\n",
		"\"a\",\"b\"\n\"1\",\"2\"\n\"3\",\"4\"\n",
		"a,b,\n1,2,\n,,\n3,4,\n,,\n",
		"a,b\n1,2,\n3,4,\n",
		"Edges from A to B\n\na b\n1 2\n3 4\n",
		"Citations,,\n,,\na,b,w\n1,2,NaN\n3,4,1\n",
		"Exported by,Ann\nRows,2\n\nsrc,dst\n1,2\n3,4\n",
		"Edge,Edge,Data\nfrom,to,w\n1,2,5\n3,4,6\n",
		"Citations\n1 2\n3 4\n",
		",a,b\n0,1,2\n1,3,4\n",
		",0,1\n0,1,2\n1,3,4\n",
		"\"a\" \"b\"\n\"1\" 1 2\n\"2\" 3 4\n",
		"# ToNodeId\tFromNodeId\n2\t1\n4\t3\n",
		"#target,source\n2,1\n4,3\n",
		"% sym unweighted\n% 2 4 4\n1 2\n#a remark follows\n3 4\n",
		"#made by a script\n1,2\n3,4\n",
		"1 2 {'weight': 3}\n3 4 {}\n",
		"src,dst\n1,2\n\ufeffsrc,dst\n3,4\n",
		"src,dst,caf\xe9\n1,2,\xe9\n3,4,x\n",
		"ToNodeId\t# FromNodeId\n2\t1\n4\t3\n",
		"v,u\n2,1\n4,3\n",
	} {
		if got, _, err := read(t, strings.NewReader(text), Options{}); err != nil || got.String() != "1>2 3>4" || got.texts != 0 {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestTables(t *testing.T) {
	for _, c := range []struct {
		text       string
		o          Options
		want, note string
	}{
		{"src,dst\n", Options{}, "", "line 1 as the header"},
		{"# FromNodeId\tToNodeId\n", Options{}, "", ""},
		{"a,b\nb,c\n", Options{}, "a>b b>c", "occur again"},
		{"a,b,high\nb,c,1\nc,d,2\n", Options{}, "a>b b>c c>d", "occur again"},
		{"a,b,1\nc,d,2\n", Options{}, "a>b c>d", "ignored 1 other column"},
		{"who,whom,when\na,b,2024-01-02\n", Options{}, "a>b", `column 2 ("whom")`},
		{"0,1\na,b\nc,d\n", Options{}, "a>b c>d", "header"},
		{"a,b\nc,d\n", Options{Header: table.HeaderYes}, "c>d", ""},
		{"My graph\nwho,whom\na,b\n", Options{Header: table.HeaderYes}, "a>b", `title line above the table, from line 1: "My graph"`},
		{"0,1\n2,3\n", Options{Header: table.HeaderYes}, "2>3", ""},
		{"from,to\nc,d\n", Options{Header: table.HeaderNo}, "from>to c>d", ""},
		{"a,b\nfrom,to\nb,c\n", Options{}, "a>b from>to b>c", ""},
		{"x, My Key ,z\na,b,c\n", Options{Src: "my key", Dst: "1"}, "b>a", ""},
		{"src,dst\n1,2\n", Options{Src: "dst"}, "2>1", ""},
		{"1 2 3\n", Options{Src: "3", Dst: "1"}, "3>1", ""},
		{"1:2\n", Options{Separator: ":"}, "1>2", ""},
		{"a,b|c\nc,b|a,b\nd,e|f\ng,h|i\n", Options{Separator: "pipe"}, "a,b>c c,b>a,b d,e>f g,h>i", ""},
		{"a,b|c\nd,e|c\n", Options{}, "a,b>c d,e>c", "commas fit as well"},
		{"#ai,#ml\n# note\n#ml,%x\n", Options{}, "#ai>#ml #ml>%x", "1 comment"},
		{"src,dst\n#a,b\n#c,d\n1,2\n", Options{}, "#a>b #c>d 1>2", ""},
		{"1 2\n3 4\n#a b\n", Options{}, "1>2 3>4", "1 line starting with #"},
		{"1 2\n3 4\n#a b\n", keyed, "1>2 3>4 #a>b", ""},
		{"1,2\n007,7.0\n3,4\n", Options{}, "1>2 007>7.0 3>4", ""},
		{"1,2\n-1,NA\n", keyed, "1>2 -1>NA", ""},
		{"src,dst\nNA,EU\nEU,1.5\n", Options{}, "NA>EU EU>1.5", ""},
		{"src,dst\n'=a,''-b\n'c,d\n", Options{}, "=a>'-b 'c>d", ""},
		{"src,dst\na,b\nTotal,2\n", keyed, "a>b Total>2", "footer"},
		{"src,dst\ntotal,b\ntotal,c\n", Options{}, "total>b total>c", ""},
		{"7.0,007\n+7,9.9e1\n", indexed, "7>7 7>99", ""},
		{"# Nodes: 3 Edges: 2\n1 2\n", Options{}, "1>2", "may be truncated"},
	} {
		got, info, err := read(t, strings.NewReader(c.text), c.o)
		if err != nil || got.String() != c.want || !strings.Contains(strings.Join(info.Notes, "\n"), c.note) {
			t.Errorf("%q: got %q with the notes %q, %v; want %q and %q", c.text, got, info.Notes, err, c.want, c.note)
		}
	}
}

func TestFirstText(t *testing.T) {
	_, info, err := read(t, strings.NewReader("1,2\n\n3,007\n4,08\n"), Options{})
	if want := [2]string{1: `line 3 has the id "007"`}; err != nil || info.FirstText != want {
		t.Errorf("got %q, %v, want %q", info.FirstText, err, want)
	}
}

func TestTableErrors(t *testing.T) {
	deep := strings.Repeat("10,20\n", 3000)
	for _, c := range []struct {
		text string
		o    Options
		want string
	}{
		{"", Options{}, "in: the file is empty"},
		{"\n# nothing\n", Options{}, "no rows and no header"},
		{"a,b\nc,d\n", Options{}, `in:1: cannot tell whether "a", "b" is a header`},
		{"My graph\nwho,whom\na,b\n", Options{}, "if this is a title above a header, pass ‹header=true›"},
		{"1\n2\n", Options{}, "in:1: an edge needs two ids"},
		{"5\n1 2\n3 4\n", Options{}, "in:1: expected 2 fields"},
		{"2 4\n1 2 5\n3 4 6\n", Options{}, "in:1: expected 3 fields"},
		{deep + "1,200,3\n", Options{}, "in:3001: expected 2 fields separated by commas, found 3"},
		{deep + "1,\n", Options{}, "in:3001: the id in column 2 is missing"},
		{deep + "1,2O\n", Options{}, `in:3001: the id "2O" is not a number, unlike the others in its column; correct it, or pass ‹ids=key›`},
		{deep + "Total,60000\n", Options{}, "footer of totals"},
		{"1,2\n2,x\n" + deep, Options{}, `in:2: the id "x"`},
		{"1,2\n3,4\n5,NA\n", Options{}, "missing value"},
		{"1,2\n3,4\n#N/A,5\n", Options{}, "missing value"},
		{"1,2\n3,4\n#5,6\n", Options{}, "a comment needs a space"},
		{"```\n1,2\n3,4\n```\n", Options{}, "Markdown fence"},
		{"1,2\n3,-1\n", Options{}, "is negative"},
		{"1,2\n3,1.5\n", Options{}, "not a plain whole number"},
		{"1,2\n3,4\n5,６\n", Options{}, "digits other than"},
		{"1;2\n3;1.000\n", Options{}, "thousands separator"},
		{"1,2\n3,\"1,200\"\n", Options{}, "thousands separator"},
		{"src,dst\na,b\nc,d\ne,1.23457E+11\n", Options{}, "lost digits"},
		{"src,dst\nid,id\n1,2\n3,4\n", Options{}, "in:2: \"id\", \"id\" looks like units"},
		{"src,dst\na,b\nsrc,dst\n", Options{}, "in:3: the header is repeated"},
		{"src,dst\na,b\ndst,src\n", Options{}, "in another order"},
		{"src,dst\na,b\nTotal,1\n", Options{}, "in:3: the row looks like a footer"},
		{"src,dst\na,b\n#c\n", Options{}, "in:3: expected 2 fields"},
		{"src,dst\nZo\xeb,b\n", Options{}, `in:2: the id "Zo\xeb" is not UTF-8`},
		{"src,dst\na," + strings.Repeat("k", MaxKeyBytes+1), Options{}, "the limit is 4096"},
		{"1,2\n3,4\n5,100\n", indexed, "in:3: the id 100 is too large"},
		{"1,2\n3,x\n", indexed, `in:2: the id "x" is not a number`},
		{"1,2\n3,9223372036854775808\n", indexed, "63 bits"},
		{"a,b\n1,2\n", Options{Src: "c"}, `‹src›: there is no column "c" among "a", "b"`},
		{"a,a,b\n1,2,3\n", Options{Dst: "a"}, "several columns"},
		{"1,2\n", Options{Dst: "0"}, "numbered from 1 to 2"},
		{"1,2\n", Options{Src: "1", Dst: "1"}, "both column 1"},
		{"1,2\n", Options{Src: "a", Header: table.HeaderNo}, "no header"},
		{"1,2\n", Options{Separator: "ab"}, "separator"},
		{"1,2\n", Options{Format: "npy"}, "does not start as"},
		{"1,2\n", Options{Format: "xls"}, "unknown format"},
		{`{"edges": [[1, 2]]}`, Options{}, "JSON"},
		{"<?xml version=\"1.0\"?>", Options{}, "XML"},
		{"PAR1\x15\x04", Options{}, "Parquet"},
		{"\x28\xb5\x2f\xfd\x00", Options{}, "zstd"},
		{"BZh91AY&SY", Options{}, "bzip2"},
	} {
		_, _, err := read(t, strings.NewReader(c.text), c.o)
		wantError(t, strings.TrimPrefix(c.text, deep), err, c.want)
	}
}
