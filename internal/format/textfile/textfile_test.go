package textfile

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/parquet"
	"github.com/ladle/ladle/tensor"
	"github.com/ladle/ladle/text"
)

// read spells the records of a file, and its notes and faults.
func read(t testing.TB, content string, opts Options) string {
	in, err := infile.Open(t.Context(), strings.NewReader(content), infile.Options{TempDir: t.TempDir()})
	if err != nil {
		return err.Error()
	}
	defer in.Close()
	var parts []string
	r := NewReader(opts)
	records := func(yield func(text.Record, error) bool) {
		err = r.Read(in, "f", nil, func(note string) { parts = append(parts, "("+note+")") }, yield)
	}
	for one, err := range r.JoinTasks(records) {
		if one.Raw != nil && err == nil {
			if err = r.Parse(&one); err != nil {
				err = fmt.Errorf("f:%d: %w", one.Line, err)
			}
		}
		spelled := fmt.Sprint(one.Text, one.Words, one.Tags)
		for _, s := range one.Spans {
			spelled += fmt.Sprintf(" %d-%d:%s", s.Start, s.End, s.Class)
		}
		if one.Tokens != nil {
			spelled += fmt.Sprint(" ", one.Tokens)
		}
		if parts = append(parts, spelled); err != nil {
			parts[len(parts)-1] = err.Error()
		}
	}
	if err != nil {
		parts = append(parts, err.Error())
	}
	return strings.Join(parts, "; ")
}

var spanForms = []string{
	`{"text": "to Oslo", "fragments": [{"category": "P", "position": [3, 7], "value": "Oslo"}]}`,
	"\ufeff[\r\n {\"Text\": \"to Oslo\",\r\n \"Spans\": [{\"Start\": \"3\", \"End\": 7.0, \"Label\": \"P\"}]}\r\n]\r\n",
	`{"text": "to Oslo", "tokens": [{"text": "to"}], "spans": [{"start": 3, "end": 7, "token_start": 1, "label": "P"}], "answer": "accept", "label": "news"}`,
	`["to Oslo", {"entities": [[3, 7, "P"]]}]`,
	`[["to Oslo", {"entities": [[3, 7, "P"]]}]]`,
	`{"text": "to Oslo", "ents": [{"start": 3, "end": 7, "label": "P"}], "spans": {}}`,
	`{"text": "to Oslo", "spans": {"sc": [{"start": 3, "end": 7, "label": "P"}]}}`,
	`{"text": "to Oslo", "ents": [{"start": 3, "end": 7, "label": "P"}], "spans": {"sc": []}}`,
	`{"text": "to Oslo", "spans": [{"start": 0, "end": 2, "label": "P", "answer": "reject"}, {"start": 3, "end": 7, "label": "P"}]}`,
	`{"text": "to Oslo", "labels": "[[3, 7, \"P\"]]"}`, `{"text": "to Oslo", "label": {"start": [3], "end": [7], "label": ["P"]}}`,
	`{"id": 1, "data": "to Oslo", "label": [[3, 7, "P"]]}`,
	`{"text": "to Oslo", "entities": [{"id": 0, "label": "P", "start_offset": 3, "end_offset": 7}], "relations": []}`,
	`[{"annotations": [{"was_cancelled": true, "result": []}, {"result": [{"type": "labels", "value": {"start": 3, "end": 7, "text": "Oslo", "labels": ["P"]}},
		{"type": "relation", "labels": ["R"]}, {"type": "choices", "value": {"choices": ["x"]}}]}, {"result": [{"value": {"start": 3, "end": 7, "labels": ["P"]}}]}],
		"data": {"text": "to Oslo"}}]`,
	`[{"text": "to Oslo", "label": [{"start": 3, "end": 7, "text": "Oslo", "labels": ["P"]}]}]`,
	`[{"full_text": "to Oslo", "spans": [{"entity_type": "P", "entity_value": "Oslo", "start_position": 3, "end_position": 7}]}]`,
	`{"completions": [{"skipped": true, "result": []}, {"result": [{"value": {"start": 3, "end": 7, "labels": ["P"]}}]}], "data": {"ner": "to Oslo"}}`,
	`{"data": {"text": "to Oslo", "entities": [[0, 2, "Q"]]}, "predictions": [{"result": [{"value": {"start": 0, "end": 2, "labels": ["Q"]}}]}],
		"annotations": [{"result": [{"value": {"start": 3, "end": 7, "labels": ["P"]}}, {"type": "choices", "value": {"start": 3, "end": 7, "choices": ["x"]}}]}]}`,
	`{"data": {"text": "to Oslo"}, "annotations": [{"result": []}, {"ground_truth": true, "result": [{"value": {"start": 3, "end": 7, "labels": ["P"]}}]}]}`,
	`{"data": {"text": "to Oslo", "spans": [[3, 7, "P"]]}}`, `{"text": "to Oslo", "ner": [{"start": 3, "end": 7, "labels": ["P"]}]}`,
	`{"text": "to Oslo", "annotations": [{"label": "P", "start_offset": 3, "end_offset": 7, "user": 1}, {"label": "P", "start_offset": 3, "end_offset": 7, "user": 2}]}`,
	`{"text": "to Oslo", "spans": {"start": [3], "end": [7], "type": ["P"]}}`,
	`{"text": "to Oslo", "fragments": "[{\"category\": \"P\", \"position\": [3, 7]}]"}`,
}

func TestTheFormsOfSpans(t *testing.T) {
	for _, content := range spanForms {
		if got := read(t, content, Options{}); got != "to Oslo[] [] 3-7:P" {
			t.Errorf("%s: got %s", content, got)
		}
	}
}

var wordForms = []string{
	"to\tO\nOslo\tB-P\n\n#\tO\n", "\ufeffto O\r\nOslo  B-P\r\n \r\n\r\n# O", "to\tO\rOslo\tB-P\r\t\r#\tO\r", "to\tO\t\nOslo\tB-P\t\n\t\t\n#\tO\t\n",
	"-DOCSTART- -X- -X- O\n\nto TO B-PP O\nOslo NNP B-NP B-P\n\n# SYM I-NP O\n",
	"# sent_id = a\n# text = to O\n1\tto\tO\t-\n2\tOslo\tB-P\t-\n\n1\t#\tO\t-\n",
	"1-2\ttoOslo\t_\t_\n1\tto\t_\tNER=O\n2\tOslo\t_\tSpaceAfter=No|NER=B-P\n\n1\t#\t_\tNER=O\n",
	"tag\tword\nO\tto\nB-P\tOslo\n\nO\t#\n", "\"to\"\t\"O\"\n\"Oslo\"\t\"B-P\"\n\n\"#\"\t\"O\"\n",
	"O to\nB-P Oslo\n\nO #\n", "1 O to\n2 B-P Oslo\n\n1 O #\n", "to 0\nOslo B-P\n\n# 0\n", "to\t_\nOslo\tB-P\n\n#\t_\n", "1\tto\t-\n2\tOslo\tB-P\n\n1\t#\t-\n",
	"to O O\nOslo O B-P\n\n# O O\n", "#\thttp://example.org\t[2009]\n1\tto\tO\tO\n2\tOslo\tB-P\tO\n\n1\t#\tO\tO\n",
	"-DOCSTART- -X- O\nto -X- _ O\nOslo -X- _ B-P\n\n# -X- _ O\n", "to zu APPR I-PC O\nOslo Oslo NE I-NC B-P\n\n# # XY I-NC O\n",
	"1\tto\tCase=Acc\t_\n2\tOslo\t_\tname=B-P\n\n1\t#\t_\tSpaceAfter=No\n",
	`{"tokens": ["to", "Oslo"], "tags": ["0", "B-P"]}` + "\n" + `{"tokens": ["#"], "tags": ["0"]}`,
	"1\tto\tO\n1\tOslo\tB-P\n2\t#\tO\n", "word sentiment tag\nto a O\nOslo b B-P\n\n# a O\n",
	"Word;Tag\nto;O\n\"Oslo\";B-P\n;\n#;O\n", "Sentence #,Word,POS,Tag\nSentence: 1,to,TO,O\n,Oslo,NNP,B-P\nSentence: 2,#,SYM,O\n",
	"\xff\xfet\x00o\x00 \x00O\x00\n\x00O\x00s\x00l\x00o\x00 \x00B\x00-\x00P\x00\n\x00\n\x00#\x00 \x00O\x00",
	`{"tokens": ["to", "Oslo"], "ner_tags": [0, 1]}` + "\n\n" + `{"words": ["#"], "labels": ["O"]}`, "to 0\nOslo 1\n\n# 0\n",
}

func TestTheFormsOfWords(t *testing.T) {
	for _, content := range wordForms {
		if got := read(t, content, Options{TagNames: []string{"O", "B-P"}}); got != "[to Oslo] [O B-P]; [#] [O]" {
			t.Errorf("%q: got %s", content, got)
		}
	}
}

func TestFaultsAndChoices(t *testing.T) {
	for _, c := range []struct {
		content string
		opts    Options
		want    string
	}{
		{"a O\nb B-X,B-Y\nc ?\n\nd O\ne O\n", Options{}, `f:2: the tag "B-X,B-Y" seems to be several; a word can have only one; [d e] [O O]`},
		{"a O\nb c O\nd O\n", Options{}, "f:2: the line has 3 columns, but the others have 2"},
		{"a\tO\nb\nd\tO\n", Options{}, "f:2: the line has 1 columns"},
		{"a B-X\nb I-X\nc NN\n", Options{}, `f:3: the tag "NN" lacks the B- or I-`},
		{"a O\n\xe9 O\n", Options{}, "f:2: the text is not UTF-8"},
		{"Der ART O\nText NE B-ORG\n", Options{}, "[Der Text] [O B-ORG]"},
		{`{"data": {"text": "a"}, "annotations": [{"was_cancelled": true, "result": []}]}`, Options{}, "rejected"},
		{"a (X*\nb *)\n", Options{Tags: "2"}, "a bracket of CoNLL-2012"},
		{"I O\n", Options{}, "[I] [O]"},
		{"I O\nhave O\nflu B\n", Options{}, "[I have flu] [O O B]"},
		{"a B\nb E\nc S\nd B\ne M\nf E\n", Options{}, "[a b c d e f] [B E S B M E]"},
		{"a NN\nb S\nc VB\n", Options{Tags: "2"}, "[a b c] [NN I-S VB]"},
		{"a O\nb _\nc B-X\n", Options{}, `f:2: the tag "_" is neither O`},
		{"a 0\nb 1\n", Options{Tags: "2"}, "they are numbers"},
		{"a -X- _ O\n -X- _ O\nb -X- _ B-Job title\n", Options{}, "[a  b] [O O B-Job title]"},
		{"a PER\nb O\n", Options{}, "[a b] [PER O]"},
		{"Export of today\n\na\tO\nb\tB-X\nc\tB-X\n", Options{}, "(skipped the text above line 2); [a b c]"},
		{"a B-X B-Y\n", Options{}, "‹tags_field=3› takes the next that has some); [a] [B-X]"},
		{"a B-X B-Y\n", Options{Tags: "3"}, "[a] [B-Y]"},
		{"a B-X\n", Options{Tags: "3"}, `there is no column "3"`},
		{"just some prose\n", Options{}, "has no column of tags"},
		{`{"body": "a", "marks": [{"from": 0, "to": 1, "kind": "X"}]}`, Options{Text: "body", Spans: "marks", Start: "from", End: "to", Class: "kind"}, "a[] [] 0-1:X"},
		{`{"body": "a"}`, Options{}, "f:1: the record has no text"},
		{`{"text": 5}`, Options{}, "not text in quotes"},
		{"{\"text\": \"a\"}\n{\"text\": \n{\"text\": \"b\"}", Options{}, "f:2: invalid JSON: expected a number or another plain value, found the end of the record; b[]"},
		{`{"text": "a", "spans": [{"start": 0.5, "end": 1, "label": "X"}]}`, Options{}, `"0.5" is not a whole number`},
		{`{"text": "a", "spans": [{"start": 0, "label": "X"}]}`, Options{}, "span 1 has no start and end"},
		{`{"text": "a", "spans": [[0, 1]]}`, Options{}, "span 1 has no class"},
		{`{"text": "ab c", "words": ["a", "b", "c"], "spans": [[0, 1, "X"]]}`, Options{}, "ab c[a b c] [] 0-1:X"},
		{`{"text": "ab c", "words": ["ab"]}`, Options{}, "ab c[] []"},
		{`{"text": "ab c", "tokens": ["a", "b", "c"], "spans": [[0, 1, "X"]]}`, Options{}, "ab c[] [] 0-1:X"},
		{`{"tokens": ["a"], "ner_tags": [-1]}`, Options{}, "the tags are hidden"},
		{`{"text": "a", "answer": "reject"}`, Options{}, "rejected"},
		{`{"tokens": ["a"], "ner_tags": [0]}`, Options{}, "they are numbers"},
		{`{"tokens": ["a"], "entities": [[0, 1, "X"]]}`, Options{}, "spans count characters"},
		{`{"text": "a", "input_ids": [7, 8, 0], "offset_mapping": [[0, 0], [0, 1], [0, 0]], "attention_mask": [1, 1, 0]}`, Options{Tokens: true}, "[{7 0 0 0} {8 0 1 0}]"},
		{`{"text": "a", "input_ids": [7]}`, Options{Tokens: true}, "1 input_ids, but 0 offsets"},
	} {
		if got := read(t, c.content, c.opts); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.content, got, c.want)
		}
	}
}

func TestAnnotators(t *testing.T) {
	const (
		p, q   = `{"start": 0, "end": 1, "labels": ["P"]}`, `{"start": 2, "end": 3, "labels": ["Q"]}`
		task   = `{"data": {"text": "a b"}, "annotations": [{"completed_by": 1, "result": [{"value": ` + p + `}]}, {"completed_by": {"id": 2, "email": "bo@example.org"}, "result": [{"value": ` + q + `}]}]}`
		old    = `{"text": "a b", "annotations": [{"label": "P", "start_offset": 0, "end_offset": 1, "user": 1}, {"label": "Q", "start_offset": 2, "end_offset": 3, "user": 2}]}`
		flat   = `{"text": "a b", "id": 7, "lead_time": 1.5, "annotation_id": 1, "annotator": 1, "things": [` + p + "]}\n"
		second = `{"text": "a b", "id": 7, "lead_time": 1.5, "annotation_id": 2, "annotator": 2, "things": [` + q + "]}\n"
	)
	for _, content := range []string{task, old, flat + second} {
		for annotator, want := range map[string]string{
			"": `f:1: the annotators "1" and "2" disagree`, "first": "a b[] [] 0-1:P", "2": "a b[] [] 2-3:Q", "all": "a b[] [] 0-1:P 2-3:Q", "3": "f:1: the record was rejected",
		} {
			if got, _, _ := strings.Cut(read(t, content, Options{Annotator: annotator}), "; pass"); got != want {
				t.Errorf("%s by %q: got %s, want %s", content, annotator, got, want)
			}
		}
	}
	for content, want := range map[string]string{
		flat + flat + `{"text": "c"}`:                                                    "a b[] [] 0-1:P; c[] []",
		flat + strings.Replace(second, "7", "8", 1):                                      "a b[] [] 0-1:P; a b[] [] 2-3:Q",
		`{"text": "a", "annotation_id": 1, "annotator": 1, "lead_time": 2}`:              "a[] []",
		`{"text": "a", "annotation_id": null, "annotator": null, "lead_time": null}`:     "f:1: the record was rejected",
		`{"data": {"text": "a"}, "annotations": []}`:                                     "f:1: the record was rejected",
		`{"data": {"text": "a"}, "completions": []}`:                                     "f:1: the record was rejected",
		`{"data": {"text": "a b"}, "predictions": [{"result": [{"value": ` + p + `}]}]}`: "f:1: the record was rejected",
		`{"data": {"text": "a"}, "annotations": [{"result": []}]}`:                       "a[] []",
		`{"text": "a", "annotations": [], "predictions": []}`:                            "f:1: the record was rejected",
		strings.ReplaceAll(flat+second, `"lead_time": 1.5,`, ""):                         `f:1: the annotators "1" and "2" disagree`,
		`{"text": "a", "annotation_id": 1, "annotator": 1, "spans": [[0, 1, "P"]]}`:      "a[] [] 0-1:P",
		`{"text": "a", "annotations": []}`:                                               "a[] []",
	} {
		if got, _, _ := strings.Cut(read(t, content, Options{}), "; pass"); got != want {
			t.Errorf("%s: got %s, want %s", content, got, want)
		}
	}
	if got := read(t, task, Options{Annotator: "bo@example.org"}); got != "a b[] [] 2-3:Q" {
		t.Errorf("by address: got %s", got)
	}
}

func fuzzFormat(f *testing.F, format string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		opts := Options{Format: format, Tokens: true, TagNames: []string{"O"}}
		if first, again := read(t, content, opts), read(t, content, opts); first != again {
			t.Errorf("%s, and then %s", first, again)
		}
	})
}

func FuzzJSON(f *testing.F)  { fuzzFormat(f, "json", spanForms...) }
func FuzzCoNLL(f *testing.F) { fuzzFormat(f, "conll", wordForms...) }

func FuzzParquet(f *testing.F) {
	var file strings.Builder
	w := parquet.NewWriter(&file, []parquet.Field{{Name: "text"}, {Name: "offsets", DType: tensor.Int32, Row: tensor.Shape{2}, Ragged: true}}, nil)
	if err := cmp.Or(w.WriteGroup(1, []parquet.Values{{Text: []string{"a"}}, {Data: make([]byte, 8), Lengths: []int{1}}}), w.Close()); err != nil {
		f.Fatal(err)
	}
	fuzzFormat(f, "parquet", file.String())
}
