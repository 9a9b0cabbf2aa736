package ops_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
	"github.com/ladle/ladle/text/tokenizer"
)

const exampleTokenizer = "../../examples/tokenizer.json"

// A textFile is a new file, whose datasets have the tokenizer at a path, or none.
type textFile struct {
	*testing.T
	call      *ops.Call
	tokenizer string
}

func newTextFile(t *testing.T, tokenizer string) textFile {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "f.ladle"), store.Options{})
	f := textFile{t, &ops.Call{DB: db}, tokenizer}
	f.ok(err)
	t.Cleanup(func() { db.Close() })
	return f
}

func (f textFile) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f textFile) read(path string) []byte {
	data, err := os.ReadFile(path)
	f.ok(err)
	return data
}

func inputOf(name string, data []byte) ops.Input {
	return ops.Input{Name: name, Open: func() (io.Reader, func(), error) { return bytes.NewReader(data), func() {}, nil }}
}

func named(name string) ops.TextImportRequest {
	return ops.TextImportRequest{TextRecords: ops.TextRecords{Name: name}}
}

func (f textFile) try(req ops.TextImportRequest, data []byte) (*ops.TextImportReply, error) {
	req.Inputs = []ops.Input{inputOf("in", data)}
	if f.tokenizer != "" {
		req.Tokenizer = new(inputOf("tokenizer", f.read(f.tokenizer)))
	}
	return ops.TextImport(f.Context(), f.call, req)
}

func (f textFile) store(req ops.TextImportRequest, data []byte) *ops.TextImportReply {
	f.Helper()
	reply, err := f.try(req, data)
	f.ok(err)
	return reply
}

func (f textFile) export(name, format string, documents bool) []byte {
	f.Helper()
	var out bytes.Buffer
	_, err := ops.TextExport(f.Context(), f.call, ops.TextExportRequest{
		TextRef: ops.TextRef{Name: name}, TensorOutput: ops.TensorOutput{Output: &out, Format: format}, Documents: documents,
	})
	f.ok(err)
	return out.Bytes()
}

func (f textFile) open(name string) *text.Dataset {
	snapshot, err := f.call.DB.Snapshot()
	f.ok(err)
	f.Cleanup(func() { snapshot.Close() })
	d, err := text.Open(snapshot, name)
	f.ok(err)
	return d
}

// roundTrip imports each export of the dataset d into a new file, with no option, and compares all that is stored.
func (f textFile) roundTrip() {
	want := f.open("d")
	for _, format := range ops.TextExportFormats() {
		other := newTextFile(f.T, f.tokenizer)
		other.store(named("d"), f.export("d", format, true))
		got := other.open("d")
		if !reflect.DeepEqual(got.Suggestion(), want.Suggestion()) || got.Counts().Documents != want.Counts().Documents {
			f.Fatalf("%s gives %+v and %+v, want %+v and %+v", format, got.Settings(), got.Counts(), want.Settings(), want.Counts())
		}
		for i := range want.Counts().Documents {
			before, err := want.Document(i)
			f.ok(err)
			after, err := got.Document(i)
			f.ok(err)
			// The tag of an empty word marks nothing, and is not exported.
			before.Spans = slices.DeleteFunc(before.Spans, func(s text.Span) bool { return s.Start == s.End })
			if len(before.Spans) == 0 {
				before.Spans = nil
			}
			if !reflect.DeepEqual(after, before) {
				f.Fatalf("%s gives %#v, want %#v", format, after, before)
			}
		}
		if !bytes.Equal(other.export("d", "jsonl", false), f.export("d", "jsonl", false)) {
			f.Fatalf("%s gives other windows", format)
		}
	}
}

var (
	awkwardPieces = []string{
		"the", "monday", "new york", "x", "7.0", " ", "  ", "\n", "\r\n", "\r", "\t", "\x00", "\ufeff", "👩\u200d🔬", "é", "e\u0301", "张",
		`"`, `\`, `\n`, "[SEP]", "\u2028", "\u0085", "null", "annotation_id", "{", "[", ",",
	}
	awkwardIDs     = []string{"007", "1e3", "7.0", "-0", "1,000", " 7", "null", "NaN", "true", "[1]", "a\x00b", "9223372036854775808", "é", "\ufeff"}
	awkwardClasses = []string{"PER", "per", "B-PER", "I", "S", "PER-B", "7", "7.0", "007", "0", "null", "a,b", "a b", "[x]", "é", "-1"}
)

func oneOf[T any](random *rand.Rand, all []T) T { return all[random.IntN(len(all))] }

// randomRecord has spans, which may be nested or repeated, or tagged words, or both words and spans.
func randomRecord(random *rand.Rand, plain, withTokens bool) (r text.Record) {
	pieces := []string{}
	for range random.IntN(20) {
		pieces = append(pieces, oneOf(random, awkwardPieces))
	}
	pieces = slices.Insert(pieces, random.IntN(len(pieces)+1), "depot")
	r.Text = strings.Join(pieces, oneOf(random, []string{"", " "}))
	length := len([]rune(r.Text))
	form := random.IntN(3)
	if form > 0 {
		r.Words = pieces
	}
	for i := 0; form == 2 && !plain && i < len(pieces); i++ {
		r.Tags = append(r.Tags, oneOf(random, []string{"O", "O", "B-PER", "I-PER", "B-7", "B-B-PER"}))
	}
	for i := random.IntN(5); form < 2 && !plain && i > 0; i-- {
		start := random.IntN(length)
		r.Spans = append(r.Spans, text.Span{Start: start, End: start + 1 + random.IntN(length-start), Class: oneOf(random, awkwardClasses)})
	}
	if withTokens {
		r.Tokens = randomTokens(random, length)
	}
	return r
}

func randomTokens(random *rand.Rand, length int) []tokenizer.Token {
	special := []tokenizer.Token{{ID: 1}, {ID: 2}}
	tokens := slices.Clone(special[:random.IntN(3)])
	var word int32
	for start := 0; start < length; start += random.IntN(2) {
		end := min(start+1+random.IntN(4), length)
		tokens = append(tokens, tokenizer.Token{ID: random.Int32N(1000), Start: int32(start), End: int32(end), Word: word})
		word += random.Int32N(2)
		start = end
	}
	return append(tokens, special[:random.IntN(3)]...)
}

func randomSettings(random *rand.Rand) text.Settings {
	s := text.Settings{MaxLength: 12 + random.IntN(20), BILOU: random.IntN(2) == 0, FirstPiece: random.IntN(2) == 0, PadID: random.Int32N(3)}
	switch random.IntN(3) {
	case 0:
		s.Overlap = 1 + random.IntN(5)
	case 1:
		s.OverlapFrequency = 1 + random.IntN(3)
	}
	if random.IntN(2) == 0 {
		s.Ignore = []string{oneOf(random, awkwardClasses), "absent"}
		s.MaskIgnored = random.IntN(2) == 0
	}
	return s
}

func TestExportedDocumentsImportToTheSameDataset(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := newTextFile(t, oneOf(random, []string{exampleTokenizer, exampleTokenizer, ""}))
			opts := text.Options{Settings: randomSettings(random), LineEnds: text.ExactLineEnds, Append: true}
			opts.Explicit = oneOf(random, []text.Setting{0, text.OverlapSetting})
			if f.tokenizer != "" {
				var err error
				opts.Tokenizer, err = tokenizer.Parse(f.read(f.tokenizer))
				f.ok(err)
			}
			// The first import has no spans. Later ones add their classes at the end, so the map is not sorted.
			ids := oneOf(random, [][]string{nil, {"-5", "9223372036854775807", "1000"}, awkwardIDs})
			for part := range 3 {
				records := func(yield func(text.Record, error) bool) {
					for i := range 1 + random.IntN(15) {
						r := randomRecord(random, part == 0, f.tokenizer == "")
						if part == 0 && ids != nil {
							r.ID = ids[(i+int(seed))%len(ids)] // so some repeat
						}
						if !yield(r, nil) {
							return
						}
					}
				}
				_, err := f.call.DB.Update(t.Context(), "", func(tx *store.Tx) error {
					_, err := text.Import(t.Context(), tx, "d", records, opts)
					return err
				})
				f.ok(err)
			}
			f.roundTrip()
		})
	}
}

func TestPublicDatasetsComeBackFromTheirExports(t *testing.T) {
	root := os.Getenv("LADLE_TESTDATA")
	if root == "" {
		t.Skip("LADLE_TESTDATA does not name a folder of public data sets")
	}
	entries, err := os.ReadDir(filepath.Join(root, "data/text"))
	if err != nil || len(entries) == 0 {
		t.Fatal("there are no data sets: ", err)
	}
	for _, entry := range entries {
		t.Run(entry.Name(), func(t *testing.T) {
			f := newTextFile(t, exampleTokenizer)
			req := ops.TextImportRequest{TextRecords: ops.TextRecords{Name: "d", SkipBad: true}}
			req.MaxLength = 64
			req.FirstPiece = new(true)
			reply := f.store(req, f.read(filepath.Join(root, "data/text", entry.Name())))
			t.Logf("%d documents, %d spans, %d bad records", reply.Documents, reply.Spans, reply.Bad)
			if reply.Spans == 0 {
				t.Fatal("it has no spans")
			}
			f.roundTrip()
		})
	}
}

const (
	placeRecord = `{"id": "a", "text": "to new york", "spans": [[3, 11, "PLACE"]]}` + "\n"
	dateRecord  = `{"id": "b", "text": "on monday", "spans": [[3, 9, "DATE"]]}` + "\n"
)

func TestTheSettingsOfAnExportRankLast(t *testing.T) {
	source := newTextFile(t, exampleTokenizer)
	req := named("d")
	req.Labels = &[]string{"B-PLACE", "I-PLACE", "O", "B-DATE", "I-DATE"}
	req.MaxLength = 40
	req.OverlapFrequency = 2
	req.FirstPiece = new(true)
	req.PadID = 3
	source.store(req, []byte(placeRecord+dateRecord))
	for _, format := range ops.TextExportFormats() {
		exported := source.export("d", format, true)

		given := named("d")
		given.MaxLength = 8
		given.Labels = &[]string{"O", "B-DATE", "I-DATE", "B-PLACE", "I-PLACE"}
		got := newTextFile(t, exampleTokenizer).store(given, exported)
		if got.MaxLength != 8 || !slices.Equal(got.Labels, *given.Labels) || !got.FirstPiece || got.OverlapFrequency != 2 {
			t.Errorf("%s with options gives %+v", format, got.TextSettings)
		}

		f := newTextFile(t, exampleTokenizer)
		older := f.store(named("older"), []byte(dateRecord))
		got = f.store(named("d"), exported)
		if !slices.Equal(got.Labels, *given.Labels) || got.MaxLength != 40 || !strings.Contains(fmt.Sprint(got.Notes), "other ids") {
			t.Errorf("%s beside another dataset gives %+v and %q", format, got.TextSettings, got.Notes)
		}
		got = f.store(ops.TextImportRequest{TextRecords: ops.TextRecords{Name: "older"}, Overwrite: true}, exported)
		if got.MaxLength != older.MaxLength || got.FirstPiece || !slices.Equal(got.Labels, *given.Labels) {
			t.Errorf("%s over another dataset gives %+v", format, got.TextSettings)
		}

		// The id for padding belongs to the vocabulary.
		other := filepath.Join(t.TempDir(), "tokenizer.json")
		f.ok(os.WriteFile(other, bytes.ReplaceAll(f.read(exampleTokenizer), []byte("depot"), []byte("store")), 0o600))
		if got = newTextFile(t, other).store(named("d"), exported); got.PadID != older.PadID {
			t.Errorf("%s with another tokenizer is padded with %d", format, got.PadID)
		}
	}
}

func TestSettingsThatComeTooLateAreNoted(t *testing.T) {
	source := newTextFile(t, exampleTokenizer)
	source.store(named("d"), []byte(placeRecord))
	exported := string(source.export("d", "jsonl", true))
	for content, noted := range map[string]bool{exported + dateRecord: false, dateRecord + exported: true} {
		reply := newTextFile(t, exampleTokenizer).store(named("d"), []byte(content))
		if strings.Contains(fmt.Sprint(reply.Notes), "is not the first") != noted {
			t.Errorf("%s gives %q", content, reply.Notes)
		}
	}
}

func TestAnExportOfWindowsIsRefused(t *testing.T) {
	source := newTextFile(t, exampleTokenizer)
	source.store(named("d"), []byte(placeRecord))
	for _, format := range ops.TextExportFormats() {
		for _, tokenizer := range []string{exampleTokenizer, ""} {
			_, err := newTextFile(t, tokenizer).try(ops.TextImportRequest{TextRecords: ops.TextRecords{Name: "d", SkipBad: true}}, source.export("d", format, false))
			if err == nil || !strings.Contains(err.Error(), "export with Documents: true") {
				t.Errorf("%s gives %v", format, err)
			}
		}
	}
}

func TestDamagedSettingsAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		`"{\"labels\": 5}"`:                           "the settings that its export saved cannot be read",
		`"{\"max_length\": -4, \"labels\": [\"O\"]}"`: "the greatest length",
	} {
		record := `{"text": "the depot", "ladle_settings": ` + settings + "}"
		_, err := newTextFile(t, exampleTokenizer).try(named("d"), []byte(record))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", settings, err)
		}
	}
}
