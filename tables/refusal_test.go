package tables

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

const shopSchema = `{"orders": {"key": "id", "time": "at", "references": {"user": "users"}}, "users": {"key": "id"},
	"clicks": {"time": "at", "references": {"user": "users"}}}`

const ordersHeader = "id,at,user,total\n"

var shop = files{
	"users.csv":  "id,age\nann,30\nbo,41\n",
	"orders.csv": ordersHeader + "1,2024-03-01,ann,9.5\n2,2024-03-02,bo,3.25\n",
	"clicks.csv": "at,user\n2024-03-01,ann\n2024-03-02,ann\n",
}

func shopWith(more files) files {
	all := maps.Clone(shop)
	maps.Copy(all, more)
	return all
}

func (f fixture) refuses(schema string, given files, opts Options, want string) {
	f.Helper()
	head := f.db.Head()
	_, err := f.try(schema, given, opts)
	if err == nil || !strings.Contains(err.Error(), want) || !errors.Is(err, store.ErrInvalid) && !errors.Is(err, store.ErrExists) || f.db.Head() != head {
		f.Errorf("got %v, want %s", err, want)
	}
}

func TestBadRowsAreRefusedWithTheirPlace(t *testing.T) {
	f := newFixture(t)
	good := strings.Repeat("{n},2024-03-01,ann,1.5\n", 10)
	for n := range 10 {
		good = strings.Replace(good, "{n}", string(rune('0'+n)), 1)
	}
	for row, want := range map[string]string{
		"10,2024-03-01,cy,1":          `orders.csv:13: table "orders", row 11: "user" refers to "cy", which is not a key of "users"; Dangling: "null"`,
		"3.0,2024-03-01,ann,1":        `orders.csv:13: table "orders", row 11: the key "3" is repeated from row 4; Duplicates: "first"`,
		",2024-03-01,ann,1":           `row 11: it has no key in the column "id"`,
		"1.23457E+11,2024-03-01,bo,1": `row 11: the key "1.23457E+11" has lost digits`,
		"10,,ann,1":                   `row 11: it has no time in the column "at"; MissingTime: "drop"`,
		"10,soon,ann,1":               `row 11, column "at": the time "soon" is neither`,
		"10,2024-03-01,ann,12..5":     `row 11: in the numerical column "total", "12..5" is not a number; correct it`,
		`10,2024-03-01,ann,$1.50`:     `row 11: in the numerical column "total", "$1.50" is not a number`,
		`10,2024-03-01,ann,"1,234"`:   `row 11: in the column "total", "1,234" seems to have a thousands separator`,
		"10,2024-03-01,\xff,1":        `row 11: in the column "user", "\xff\xff" is not valid`,
		"10,2024-03-01,ann,1,2":       `orders.csv:13: table "orders": expected 4 fields`,
	} {
		for _, opts := range []Options{{}, {keyBytes: 1, blockRows: 3}} {
			f.refuses(shopSchema, shopWith(files{"orders.csv": ordersHeader + good + "\n" + row + "\n"}), opts, want)
		}
	}
}

func TestNumbersThatCannotBeReadDoNotBecomeText(t *testing.T) {
	f := newFixture(t)
	for _, cells := range []string{"1,$9.00\n2,$1.50", "1,12%\n2,5 %", "1,９\n2,２", "1,9\n2,about 3\n3,4"} {
		f.refuses("t: {key: id}", files{"t.csv": "id,x\n" + cells + "\n"}, Options{}, `is not a number; correct it, or give the column another type`)
	}
	summary := f.load("t: {}", files{"t.jsonl": `{"a":"4.5","b":"n/a"}` + "\n" + `{"a":"1.10","b":2.5}`}, Options{})
	if got := f.dump("t"); got != `a text ["4.5","1.10"]`+"\nb numerical [null,2.5]" || len(summary.Notes) != 1 {
		t.Error(got, summary.Notes)
	}
}

func TestBadSchemasAreRefused(t *testing.T) {
	f := newFixture(t)
	for schema, want := range map[string]string{
		`{"users": `:                                               "neither JSON nor YAML",
		"users:\n  keys: id":                                       `line 2 of the schema: the table "users" has the unknown setting "keys"`,
		"users: {key: [id, age]}":                                  "key must be one name",
		"{users: {}, users: {}}":                                   `"users" is given twice`,
		"user: {key: id}":                                          `the schema has the table "user", but the tables given are "clicks", "orders", "users"`,
		"users: {key: name}":                                       `users.csv: table "users" has no column "name" among "id", "age"`,
		"users: {columns: {agee: ignore}}":                         `has no column "agee"`,
		"users: {columns: {age: float}}":                           `the unknown type "float"`,
		"users: {columns: {id: embedding}}":                        `the column "id" has no list of numbers`,
		"orders: {references: {user: people}}":                     `refers to "people", which is not a table`,
		"orders: {references: {user: users}}":                      `refers to "users", which has no key`,
		"'a:b': {}":                                                `"a:b" cannot name a table`,
		"orders: {references: {user: users}, edges: [user, user]}": "it must have two references",
	} {
		f.refuses(schema, shop, Options{}, want)
	}
	f.refuses("", shop, Options{}, "needs a Schema")
	f.refuses(shopSchema, shop, Options{Changed: "yes"}, `Changed cannot be "yes"`)
}

func TestAnAppendRefusesWhatWouldCorruptTheTables(t *testing.T) {
	f := newFixture(t)
	f.load(shopSchema, shop, Options{})
	day := files{"clicks.csv": "at,user\n2024-03-03,bo\n"}
	f.load("", day, Options{})
	f.refuses(shopSchema, shop, Options{}, `already has an object named "g"; Append: true`)
	f.refuses("", shop, Options{}, "already imported: graph \"g\" has had all their rows since version 1")
	f.refuses("", files{"clicks.jsonl": `{"user":"bo","at":"2024-03-03T00:00:00Z"}`}, Options{}, "since version 2")
	for want, given := range map[string]files{
		`clicks.csv:3: table "clicks", row 2: it equals a stored row (1 such row in all)`: {"clicks.csv": "at,user\n2024-03-04,bo\n2024-03-02,ann\n"},
		`row 1: the key "bo" is stored with another value in the column "age"; Changed`:   {"users.csv": "id,age\nbo,42\n"},
		`the key "bo" is repeated from row 1`:                                             {"users.csv": "id,age\nbo,41\nbo,41\n"},
		`was imported without the column "city"`:                                          {"users.csv": "id,age,city\ncy,1,Rome\n"},
		`has no column "age"`:                                                             {"users.csv": "id\ncy\n"},
		`has no table "users-2", but only`:                                                {"users-2.csv": "id,age\ncy,1\n"},
		`the time "12" is ambiguous among dates`:                                          {"clicks.csv": "at,user\n12,bo\n"},
	} {
		f.refuses("", given, Options{}, want)
	}
	f.refuses("", files{"orders.csv": ordersHeader + "1,2024-03-09,ann,9.5\n"}, Options{Changed: "update"}, `in the column "at"; that places the row in the graph`)
	f.refuses("users: {key: age}", day, Options{Append: true}, "another key")
	f.refuses("users: {key: id, columns: {age: text}}", day, Options{Append: true}, `another type for "age"`)

	// A late row, a new table and an ignored column are taken.
	f.load("{users: {key: id, columns: {city: ignore}}, tips: {references: {user: users}}}", files{
		"clicks.csv": "at,user\n2024-03-01,bo\n", "users.csv": "id,age,city\nbo,41,Rome\ncy,1,Rome\n", "tips.csv": "user,text\ncy,Hi\n",
	}, Options{Append: true})
	f.load("", files{"users.csv": "id,age,city\ndi,2,Oslo\n"}, Options{})
	if got := f.dump("users") + f.dump("tips"); got != `id key ["ann","bo","cy","di"]`+"\nage numerical [30,41,1,2]user reference [\"cy\"]\ntext text [\"Hi\"]" {
		t.Error(got)
	}
}

func TestTheVersionsOfRowsOutlastGCAndRollback(t *testing.T) {
	f := newFixture(t)
	other := func() {
		must(f.db.Update(t.Context(), "", func(tx *store.Tx) error {
			return tensor.Create(t.Context(), tx, "x", tensor.Of([]int64{int64(f.db.Head())}), tensor.Options{Overwrite: true})
		}))
	}
	add := func(schema string, given files) { must(f.try(schema, given, Options{})) }
	add(shopSchema, shop)
	other()
	must(f.db.GC(t.Context(), store.GCOptions{KeepLast: 1}))
	add("", files{"users.csv": "id,age\ncy,1\n"})
	add("", files{"users.csv": "id,age\nundone,1\n"})
	must(f.db.Rollback(t.Context(), 3, store.RollbackOptions{}))
	add("", files{"users.csv": "id,age\ndi,1\n"})
	other()
	must(f.db.GC(t.Context(), store.GCOptions{KeepLast: 1}))
	if got := allRows(t, f.open(), "users").Added; !slices.Equal(got, []store.Version{1, 1, 3, 6}) {
		t.Error(got)
	}
}

func TestTablesThatWereChangedByOtherMeansAreRefused(t *testing.T) {
	for want, change := range map[string]func(tx *store.Tx) (int64, error){
		`the nodes of graph "g" no longer fit its table "clicks"`: func(tx *store.Tx) (int64, error) {
			return graph.AddNodes(t.Context(), tx, "g", graph.NewNodes{Type: "clicks", Count: 1, Times: []int64{1.8e18}})
		},
		`the tensor "g/users/tf/numerical" no longer fits`: func(tx *store.Tx) (int64, error) {
			return tensor.Append(t.Context(), tx, "g/users/tf/numerical", tensor.Of([]float32{1}, 1, 1))
		},
	} {
		f := newFixture(t)
		f.load(shopSchema, shop, Options{})
		must(f.db.Update(t.Context(), "", func(tx *store.Tx) error {
			_, err := change(tx)
			return err
		}))
		f.refuses("", files{"users.csv": "id,age\ncy,1\n"}, Options{}, want)
	}
}

func TestAnOverwriteLeavesNothingOfTheOldTables(t *testing.T) {
	var names [2][]string
	for i := range names {
		f := newFixture(t)
		if i == 0 {
			f.load(modelSchema, files{
				"users.csv": "id,friend,price,kind\nu,,1,a\n", "views.csv": "at,order,user,price\n1,1,u,1\n",
				"orders.csv": "id,at,user,price,kind,tags,note,vector\n1,1,u,1,a,b,c,[1]\n",
			}, Options{})
		}
		f.load(shopSchema, shop, Options{Overwrite: true})
		for _, info := range must(f.open().from.(*store.Snapshot).List(t.Context())) {
			names[i] = append(names[i], info.Name)
		}
	}
	if !slices.Equal(names[0], names[1]) {
		t.Error(names)
	}
}

func FuzzSchema(f *testing.F) {
	f.Add(shopSchema)
	f.Add(modelSchema)
	f.Add("a: &x {key: \"\\e\\u2028\\\"\"}\nb: *x")
	f.Fuzz(func(t *testing.T, text string) {
		schema, err := ParseSchema([]byte(text))
		if err != nil || len(text) > 1000 { // YAML limits the length of a key
			return
		}
		if again, err := ParseSchema(schema.JSON()); err != nil || len(again.Tables) != len(schema.Tables) || !reflect.DeepEqual(again.Tables[0].References, schema.Tables[0].References) {
			t.Errorf("%s came back as %v, %v", schema.JSON(), again, err)
		}
	})
}

// FuzzTable checks that whatever is imported can be read, and is known when it comes again.
func FuzzTable(f *testing.F) {
	f.Add("id,a,b,c,d\n1,1.5,\"['x', 2]\",[1. 2.],2024-01-02\n2,NA,[],,\n")
	f.Add("id,a,b\n1,x,a,y")
	f.Add(`{"id":"a","b":[[0.5],[1]],"c":{"d":1},"e":true}`)
	shared := newFixture(f)
	f.Fuzz(func(t *testing.T, text string) {
		own, given := fixture{t, shared.db}, files{"t.txt": text}
		summary, err := own.try("t: {key: id}", given, Options{Overwrite: true})
		if err != nil {
			if !errors.Is(err, store.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		own.dump("t")
		must(own.open().Stats(t.Context(), "t", nil))
		want := "already imported"
		if strings.Contains(strings.Join(summary.Notes, "\n"), "as row names") {
			want = "" // An append knows more names, so it may refuse that reading instead.
		}
		if summary.Tables[0].Read > 0 {
			own.refuses("", given, Options{}, want)
		}
	})
}
