package textfile

import (
	"strings"
	"testing"
)

func TestDelimitedRecordsAreReadAsJSONOnesAre(t *testing.T) {
	for records, tables := range map[string][]string{
		`{"id":7,"text":" # it's 5 ","spans":[[1,2,"P"]]}` + "\n" + `{"id":8,"text":"Total"}`: {
			"id,text,spans\n7, # it's 5 ,\"[[1,2,\"\"P\"\"]]\"\n8,Total,\n",
			"spans\tid\ttext\n[(1, 2, 'P')]\t7\t # it's 5 \n[]\t8\tTotal\n",
			",id,text,label\n0,7, # it's 5 ,\"[{'start': 1, 'end': 2, 'label': 'P', 'score': None}]\"\n1,8,Total,[]\n",
		},
		`{"tokens":["it's","é\n"],"ner_tags":["O","B-P"]}`: {
			"tokens,ner_tags\n\"[\"\"it's\"\", 'é\\n']\",\"['O', 'B-P']\"\n",
			"tokens,ner_tags\n\"['it\\'s'\n '\\xe9\\n']\",['O' 'B-P']\n",
		},
	} {
		want := read(t, records, Options{})
		for _, table := range tables {
			if got := read(t, table, Options{}); got != want || strings.Contains(want, "f:") {
				t.Errorf("%q: got %s, want %s", table, got, want)
			}
		}
	}
}

func FuzzCSV(f *testing.F) { fuzzFormat(f, "csv", "id,text,spans\n7,a b,\"[(0, 1, 'P')]\"\n") }

func TestACommentMayBeAsWideAsTheWords(t *testing.T) {
	const words = "Paris _ _ B-LOC\n# _ _ O\n"
	want := read(t, words, Options{})
	if got := read(t, "# id 1\tdomain=en\n"+words, Options{}); got != want || !strings.Contains(want, "[Paris #]") {
		t.Errorf("got %s, want %s", got, want)
	}
}
