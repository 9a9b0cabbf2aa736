package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"
)

func publicData(t *testing.T) string {
	root := os.Getenv("LADLE_TESTDATA")
	if root == "" {
		t.Skip("LADLE_TESTDATA does not name a folder of public data sets")
	}
	return filepath.Join(root, "data")
}

func TestBirdStrikesMakeADatedGraph(t *testing.T) {
	content, err := os.ReadFile(filepath.Join(publicData(t), "graphs", "birdstrikes.csv"))
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(bytes.NewReader(content)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	const airport, aircraft, date, species = 0, 1, 3, 8 // columns
	header, rows, dir := rows[0], rows[1:], t.TempDir()
	for edgeType, src := range map[string]int{"species:strikes_at:airport": species, "aircraft:struck_at:airport": aircraft} {
		run(t, dir, string(content), "graph", "import", "f", "strikes", "-",
			"--type", edgeType, "--src", header[src], "--dst", header[airport], "--time", header[date], "--reverse")
	}
	distinct := func(column int) (values []string) {
		for _, row := range rows {
			values = append(values, row[column])
		}
		slices.Sort(values)
		return slices.Compact(values)
	}
	stats := run(t, dir, "", "graph", "stats", "f", "strikes")
	for nodeType, column := range map[string]int{"airport": airport, "aircraft": aircraft, "species": species} {
		if got, want := field(stats, "node_types", nodeType, "nodes"), len(distinct(column)); got != float64(want) {
			t.Errorf("%v nodes of the type %s, want %d", got, nodeType, want)
		}
	}
	dates := distinct(date)
	if stats["edges"] != float64(4*len(rows)) || field(stats, "time", "first") != dates[0] || field(stats, "time", "last") != dates[len(dates)-1] {
		t.Errorf("%v edges, with the times %v", stats["edges"], stats["time"])
	}

	// An airport's edges up to a day are its rows up to that day.
	seed := rows[len(rows)/2]
	sample := run(t, dir, "", "graph", "sample", "f", "strikes", "--nodes", "airport="+seed[airport], "--time", seed[date], "--fanout", "-1")
	for nodeType, c := range map[string]struct {
		edgeType string
		column   int
	}{"species": {"species:strikes_at:airport", species}, "aircraft": {"aircraft:struck_at:airport", aircraft}} {
		var got, want []string
		for id, row := range rows {
			if row[airport] == seed[airport] && row[date] <= seed[date] {
				want = append(want, fmt.Sprintln(id, row[c.column], row[date]))
			}
		}
		item := func(array string, i int) float64 { return field(sample, array, c.edgeType).([]any)[i].(float64) }
		for i, id := range field(sample, "edge", c.edgeType).([]any) {
			day := time.Unix(0, int64(item("edge_time", i))).UTC().Round(time.Second).Format(time.DateOnly)
			got = append(got, fmt.Sprintln(id, field(sample, "key", nodeType).([]any)[int(item("row", i))], day))
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", c.edgeType, got, want)
		}
	}
	if run(t, dir, "", "check", "f")["ok"] != true {
		t.Error("the file fails its check")
	}
}

// field follows a path through nested JSON objects.
func field(v any, path ...string) any {
	for _, name := range path {
		v = v.(map[string]any)[name]
	}
	return v
}

func TestPublicTextsImportWithTheirCounts(t *testing.T) {
	root, dir := publicData(t), t.TempDir()
	for name, want := range map[string]string{
		"wnut17train.conll": `"documents":3394,.*"spans":1975,`, "en_ewt-ud-dev.iob2": `"documents":2001,.*"spans":966,`,
		"fashion_brands_training.jsonl": `"documents":1235,.*"spans":527,`, "synth_dataset_v2.json": `"documents":1500,.*"spans":2863,.*"classes":\{([^,}]*,){16}[^,}]*\}`,
		"emerging.test.conll": `emerging.test.conll:212: the tag .* seems to be several`,
	} {
		out, _ := command(dir, "text", "import", "f", name, filepath.Join(root, "text", name), "--json",
			"--tokenizer", filepath.Join(root, "tokenizers", "bert-base-cased.json")).Output()
		if !regexp.MustCompile(want).Match(out) {
			t.Errorf("%s: %s", name, out)
		}
	}
}
