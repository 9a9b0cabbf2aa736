package mutlog

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

func readImport(t testing.TB, kind store.Kind, text string) (*Import, error) {
	in, err := ReadImport(t.Context(), kind, strings.NewReader(text), ImportOptions{Source: "in"})
	if err == nil {
		t.Cleanup(in.Close)
	}
	return in, err
}

// agreesWithParseJSON expects an import to have the content or the error that the whole text gives.
func agreesWithParseJSON(t *testing.T, text string) {
	want, wantErr := ParseJSON([]byte(text))
	for _, kind := range []store.Kind{DictKind, ListKind} {
		in, err := readImport(t, kind, text)
		m, isMap := want.(Map)
		values, isArray := want.([]any)
		switch {
		case wantErr != nil:
			same(t, text, fmt.Sprint(err), "in: "+wantErr.Error())
		case kind == DictKind && !isMap || kind == ListKind && !isArray:
			wantError(t, err, store.ErrInvalid, "in does not hold a JSON")
		default:
			check(t, err)
			for _, v := range values {
				m = append(m, Item{Value: v})
			}
			same(t, text, exact(Map(must(collect(in.all(t.Context()))))), exact(append(Map{}, m...)))
		}
	}
}

// Random texts are put together from few pieces, so that many have repeated keys, tags or several faults.
func TestImportAgreesWithParseJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	var value func(depth int) string
	value = func(depth int) string {
		if depth > 0 && r.IntN(4) >= 3-depth {
			return pick("1", "2.5", "null", `"NaN"`, `"AA=="`, `"\né"`, `"\né"`, "1", pick("1e999", "True", `"\ud800"`, "2"))
		}
		items, isObject := make([]string, r.IntN(4)), r.IntN(3) > 0
		for i := range items {
			items[i] = value(depth + 1)
			if isObject {
				items[i] = pick(`"a"`, `"\u0061"`, `"b"`, `"c\t"`, `"é"`, `"$map"`, `"$float"`, `"$bytes"`) + ":" + items[i]
			}
		}
		body := strings.Join(items, pick(",", ",\n ")) + pick("", "", "", "", "", "", " ", "\n", ",")
		if isObject {
			return "{" + body + "}"
		}
		return "[" + body + "]"
	}
	for range 1000 {
		agreesWithParseJSON(t, value(0)+pick("", "", "", "", "", "\n", "x"))
	}
	for _, text := range []string{"", " ", "1", `"a"`, "[", `{"a"`, strings.Repeat("[", 999)} {
		agreesWithParseJSON(t, text)
	}
}

// The text is mapped from a file, its keys are sorted in several runs, and its index spans several chunks.
func TestALargeImport(t *testing.T) {
	const n = 250_000
	var object, array strings.Builder
	for i := range n {
		fmt.Fprintf(&object, ",\n\"é\\t%d\":%d", i*7919%n, i)
		fmt.Fprintf(&array, ",\"é\\t%d\"", i)
	}
	keys := object.String()[2:]
	db := newDB(t)
	update(t, db, func(tx *store.Tx) {
		check(t, must(readImport(t, DictKind, "{"+keys+"}")).Create(t.Context(), tx, "d"))
		check(t, must(readImport(t, ListKind, "["+array.String()[1:]+"]")).Create(t.Context(), tx, "l"))
	})
	d, l := must(OpenDict(head(t, db), "d")), must(OpenList(head(t, db), "l"))
	check(t, d.Check(t.Context()))
	items, values := must(d.Content(t.Context())), must(l.Content(t.Context()))
	same(t, "lengths", [2]int{len(items), len(values)}, [2]int{n, n})
	for i := range n {
		if items[i] != (Item{fmt.Sprint("é\t", i*7919%n), int64(i)}) || values[i] != fmt.Sprint("é\t", i) {
			t.Fatalf("item %d is %v in the dict and %v in the list", i, items[i], values[i])
		}
	}

	repeats := "{" + keys + ",\n\"é\\u00099\":1,\n\"é\\t0\":1}"
	wantError(t, errorOf(readImport(t, DictKind, repeats)), store.ErrInvalid, fmt.Sprintf(`line %d, column 1: the key "é\t9" occurs twice`, n+1))
	if _, err := readImport(t, DictKind, "{"+keys+"\xff}"); err == nil || !strings.Contains(err.Error(), "not UTF-8") {
		t.Errorf("got %v for a byte that is not UTF-8", err)
	}
	_, err := ReadImport(t.Context(), DictKind, strings.NewReader(repeats), ImportOptions{TempDir: os.DevNull})
	if err == nil || !strings.Contains(err.Error(), "temporary file") {
		t.Errorf("got %v without a folder for temporary files", err)
	}
}

// In about one small table in three, some entries wrap around to the start of the index.
func TestEntriesThatWrapAroundAreFound(t *testing.T) {
	update(t, newDB(t), func(tx *store.Tx) {
		var content Map
		for i := range 100 {
			content = append(content, Item{fmt.Sprint(i), i})
			check(t, must(CreateDict(t.Context(), tx, fmt.Sprint(i), content)).Check(t.Context()))
		}
	})
}
