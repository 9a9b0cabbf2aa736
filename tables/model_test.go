package tables

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
)

const modelSchema = `
orders:
  key: id
  time: at
  references: {user: users}
  columns: {price: numerical, kind: categorical, tags: multicategorical, note: text, vector: embedding}
users: {key: id, references: {friend: users}, columns: {price: numerical, kind: categorical}}
views: {time: at, references: {order: orders, user: users}, edges: [user, order], columns: {price: numerical}}
`

var modelColumns = map[string][]string{
	"users":  {"id", "friend", "price", "kind"},
	"orders": {"id", "at", "user", "price", "kind", "tags", "note", "vector"},
	"views":  {"at", "order", "user", "price"},
}

// A modelRow has its values as Rows gives them.
type modelRow struct {
	values         map[string]any
	added, updated store.Version
}

type model map[string][]*modelRow

func (m model) find(table string, key any) int {
	return slices.IndexFunc(m[table], func(r *modelRow) bool { return r.values["id"] == key })
}

// randomRow draws keys from a range that grows, so that they repeat, dangle, and arrive later.
func randomRow(r *rand.Rand, table string, keys int) map[string]any {
	maybe := func(v any) any {
		if r.IntN(6) == 0 {
			return nil
		}
		return v
	}
	user := func() any { return fmt.Sprint("u", r.IntN(keys)) }
	order := int64(r.IntN(3*keys)) * 7
	all := map[string]any{
		"id": order, "user": maybe(user()), "friend": maybe(user()), "order": maybe(order),
		"at":    time.Unix(1.7e9+order%5*3600, 0).UTC().Format(time.RFC3339),
		"price": maybe(float64(r.IntN(3)) + 0.1), "kind": maybe(fmt.Sprint("k", r.IntN(keys))),
		"tags": maybe([]any{"a", "b,", fmt.Sprint("t", r.IntN(keys))}[r.IntN(4):]), "note": maybe(strings.Repeat("é\n\"", r.IntN(3)) + "#."),
		"vector": maybe([]any{float64(r.IntN(2)), 0.5}),
	}
	if table == "users" {
		all["id"] = user()
	}
	maps.DeleteFunc(all, func(name string, _ any) bool { return !slices.Contains(modelColumns[table], name) })
	return all
}

// writePart spells some rows as CSV or as JSON Lines, with the columns in any order.
func writePart(r *rand.Rand, to files, name string, columns []string, rows []map[string]any) {
	var text strings.Builder
	if len(rows) > 0 && r.IntN(2) == 0 {
		for _, row := range rows {
			text.Write(append(must(json.Marshal(row)), '\n'))
		}
		to[name+".jsonl"] = text.String()
		return
	}
	columns = slices.Clone(columns)
	r.Shuffle(len(columns), func(a, b int) { columns[a], columns[b] = columns[b], columns[a] })
	records := [][]string{columns}
	for _, row := range rows {
		var record []string
		for _, column := range columns {
			switch v := row[column].(type) {
			case nil:
				record = append(record, "")
			case []any:
				record = append(record, string(must(json.Marshal(v))))
			case int64:
				record = append(record, fmt.Sprint(v)+[]string{"", ".0"}[r.IntN(2)])
			default:
				record = append(record, fmt.Sprint(v))
			}
		}
		records = append(records, record)
	}
	_ = csv.NewWriter(&text).WriteAll(records)
	to[name+".csv"] = text.String()
}

// apply does to the model what an import with every rule does. It reports whether anything changed.
func (m model) apply(day map[string][]map[string]any, opts Options, version store.Version) (changed bool) {
	kept := map[string][]map[string]any{"views": day["views"]}
	for _, table := range []string{"users", "orders"} {
		for i, row := range day[table] {
			others := day[table][:i]
			if opts.Duplicates == "last" {
				others = day[table][i+1:]
			}
			if !slices.ContainsFunc(others, func(other map[string]any) bool { return other["id"] == row["id"] }) {
				kept[table] = append(kept[table], row)
			}
		}
	}
	storedViews := slices.Clone(m["views"])
	for _, table := range []string{"users", "orders", "views"} {
		for _, row := range kept[table] {
			row = maps.Clone(row)
			for column, target := range map[string]string{"user": "users", "friend": "users", "order": "orders"} {
				if key, ok := row[column]; ok && m.find(target, key) < 0 && !slices.ContainsFunc(kept[target], func(r map[string]any) bool { return r["id"] == key }) {
					row[column] = nil
				}
			}
			at := m.find(table, row["id"])
			if table == "views" {
				at = slices.IndexFunc(storedViews, func(r *modelRow) bool { return reflect.DeepEqual(r.values, row) })
				if row["user"] == nil || row["order"] == nil {
					continue
				}
				if at >= 0 && opts.Repeats == "skip" {
					storedViews = slices.Delete(storedViews, at, at+1)
					continue
				}
				at = -1
			}
			switch {
			case at < 0:
				m[table], changed = append(m[table], &modelRow{values: row, added: version}), true
			case opts.Changed == "update" && !reflect.DeepEqual(m[table][at].values, row):
				m[table][at].values, m[table][at].updated, changed = row, version, true
			}
		}
	}
	return changed
}

func (m model) check(t *testing.T, ts *Tables) {
	for name, want := range m {
		got, table := allRows(t, ts, name), must(ts.Table(name))
		if len(got.Row) != len(want) || len(got.Columns) != len(modelColumns[name]) {
			t.Fatalf("%s has %d rows and %d columns, want %d rows", name, len(got.Row), len(got.Columns), len(want))
		}
		for i, row := range want {
			values := map[string]any{}
			for _, c := range got.Columns {
				values[c.Name] = c.Values[i]
			}
			if have := (&modelRow{values, got.Added[i], got.Updated[i]}); !reflect.DeepEqual(have, row) {
				t.Fatalf("row %d of %s is %v, want %v", i, name, have, row)
			}
		}
		for k, r := range table.References {
			var ends, reverses [][2]int64
			for i, row := range want {
				src, dst := int64(i), int64(m.find(r.Table, row.values[r.Column]))
				if table.Edges {
					src, dst = int64(m.find("users", row.values["user"])), int64(m.find("orders", row.values["order"]))
				}
				if dst >= 0 {
					ends, reverses = append(ends, [2]int64{src, dst}), append(reverses, [2]int64{dst, src})
				}
			}
			relation := table.Relation(k)
			if !slices.Equal(edgesOf(t, ts.Graph(), relation), sortEnds(ends)) || !slices.Equal(edgesOf(t, ts.Graph(), relation.Reversed()), sortEnds(reverses)) {
				t.Fatalf("the %s edges are %v, want %v", relation, edgesOf(t, ts.Graph(), relation), ends)
			}
		}
	}
}

// checkBehind checks that each edge of a sample has the row that refers to its other end.
func (m model) checkBehind(t *testing.T, ts *Tables) {
	seeds := graph.Nodes{Type: "users"}
	for i := range m["users"] {
		seeds.IDs, seeds.Times = append(seeds.IDs, int64(i)), append(seeds.Times, 1.8e18)
	}
	sample := must(ts.Graph().Sample(t.Context(), seeds, graph.SampleOptions{Fanout: []int{3, 2}}))
	nodes, edges, err := ts.Behind(t.Context(), sample)
	if err != nil || len(nodes) != 2 || len(edges) != 6 {
		t.Fatal(len(nodes), len(edges), err)
	}
	for k, set := range sample.Edges {
		place, column := set.Col, "user"
		if strings.HasPrefix(set.Type.Name, "rev_") != (edges[k].Table == "views") {
			place = set.Row
		}
		if edges[k].Table == "users" {
			column = "friend"
		}
		for i, number := range edges[k].Row {
			row, user := m[edges[k].Table][number], m["users"][sample.Nodes[1].Node[place[i]]]
			if added := edges[k].Added[i]; row.values[column] != user.values["id"] || added < row.added || added > max(row.added, row.updated) {
				t.Fatalf("a %s edge of %v has the row %v, added in %d", set.Type, user, row, added)
			}
		}
	}
}

func TestImportsAgreeWithAModel(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, f, m := rand.New(rand.NewPCG(seed, 1)), newFixture(t), model{}
			pick := func(a, b string) string { return []string{a, b}[r.IntN(2)] }
			var codes []any
			past := map[*Tables]model{}
			for n := range 5 {
				day, given := map[string][]map[string]any{}, files{}
				for _, table := range slices.Sorted(maps.Keys(modelColumns)) {
					if n > 0 && r.IntN(4) == 0 {
						continue
					}
					for part := range 1 + r.IntN(3) {
						start := len(day[table])
						for range r.IntN(12) + max(0, 8-8*n) {
							day[table] = append(day[table], randomRow(r, table, 6+4*n))
						}
						writePart(r, given, fmt.Sprint(table, "/", part), modelColumns[table], day[table][start:])
					}
				}
				opts := Options{
					Dangling: "null", Duplicates: pick("first", "last"), Changed: pick("keep", "update"), Repeats: pick("skip", "keep"),
					keyBytes: int64(r.IntN(2) * 100), blockRows: r.IntN(2) * 5,
				}
				if !m.apply(day, opts, f.db.Head()+1) {
					if _, err := f.try("", given, opts); err != nil && !errors.Is(err, store.ErrExists) {
						t.Fatal(err)
					}
				} else {
					f.load(map[int]string{0: modelSchema}[n], given, opts)
				}
				ts := f.open()
				m.checkBehind(t, ts)
				now := must(ts.Categories("orders", "kind"))
				if !slices.Equal(now[:len(codes)], codes) {
					t.Fatalf("the categories %v became %v", codes, now)
				}
				codes, past[ts] = now, model{}
				for table := range modelColumns {
					past[ts][table] = nil
					for _, row := range m[table] {
						past[ts][table] = append(past[ts][table], new(*row))
					}
				}
			}
			for ts, then := range past {
				then.check(t, ts)
			}
		})
	}
}

func TestRankSearchAgreesWithSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for name, draw := range map[string]func() uint64{
		"uniform": r.Uint64,
		"few":     func() uint64 { return r.Uint64N(3) << 62 },
		"equal":   func() uint64 { return 7 },
		"narrow":  func() uint64 { return cmp.Or(r.Uint64N(1<<17), 1<<64-1) },
		"floats":  func() uint64 { return floatKey(r.NormFloat64()) },
	} {
		keys := make([]uint64, 5*sortedKeys)
		for i := range keys {
			keys[i] = draw()
		}
		sorted, n := slices.Sorted(slices.Values(keys)), int64(len(keys))
		s := newRankSearch(sorted[0], sorted[n-1], n, []int64{0, n / 4, n/4 + 1, n / 2, n - 1})
		for done := false; !done; done = s.endPass() {
			s.add(keys)
		}
		for i, rank := range s.ranks {
			if s.found[i] != sorted[rank] {
				t.Errorf("%s: rank %d is %d, want %d", name, rank, s.found[i], sorted[rank])
			}
		}
	}
}
