package tables

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/tensor"
)

func TestAColumnGetsItsTypeAndValues(t *testing.T) {
	for _, c := range []struct{ kind, cells, want string }{
		{"", "1.5||NA|-2e3|16777217", `numerical [1.5,null,null,-2000,16777217]`},
		{"", `"1,5"|"2,25"`, `numerical [1.5,2.25]`},
		{"", "1|inf", `numerical [1 +Inf]`},
		{"", "1|2|1|2|1|2|1|2|1|2", `categorical [1,2,1,2,1,2,1,2,1,2]`},
		{"", "True|FALSE||true", `categorical [true,false,null,true]`},
		{"", "NA|DE|DE|", `categorical ["NA","DE","DE",null]`},
		{"", "01234|90210|90210", `categorical ["01234","90210","90210"]`},
		{"", "9007199254740993|9007199254740995", `text ["9007199254740993","9007199254740995"]`},
		{"", "Apt #4|# 1 seller|Total", `text ["Apt #4","# 1 seller","Total"]`},
		{"", "|", `text [null,null]`},
		{"", "2024-03-01|9999-12-31|NULL|1600-01-01 10:00", `timestamp ["2024-03-01T00:00:00Z","9999-12-31T00:00:00Z",null,"1600-01-01T10:00:00Z"]`},
		{"", "01/02/2024|13/02/2024", `timestamp ["2024-02-01T00:00:00Z","2024-02-13T00:00:00Z"]`},
		{"timestamp", "1700000000", `timestamp ["2023-11-14T22:13:20Z"]`},
		{"", `"['a', 'b', 'a']"|[]||['b' 'c']`, `multicategorical [["a","b"],[],null,["b","c"]]`},
		{"", `"[3, 4]"|[4]`, `multicategorical [[3,4],[4]]`},
		{"multicategorical", `"a, b"|b`, `multicategorical [["a","b"],["b"]]`},
		{"", `"[0.5, 1.0]"||[2. -1.]`, `embedding [[0.5,1],null,[2,-1]]`},
		{"embedding", `"[1, 2]"`, `embedding [[1,2]]`},
		{"", `"[0.5, 1.0]"|[0.5]`, `text ["[0.5, 1.0]","[0.5]"]`},
		{"categorical", "3.0|3|", `categorical [3,3,null]`},
		{"text_embedded", "7|7", `text ["7","7"]`},
	} {
		f, text := newFixture(t), "id,x\n"
		for i, cell := range strings.Split(c.cells, "|") {
			text += fmt.Sprint(i, ",", cell, "\n")
		}
		schema := "t: {key: id}"
		if c.kind != "" {
			schema = "t: {key: id, columns: {x: " + c.kind + "}}"
		}
		f.load(schema, files{"t.csv": text}, Options{})
		if _, got, _ := strings.Cut(f.dump("t"), "\nx "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.cells, got, c.want)
		}
	}
}

func TestATableIsTheSameHoweverItIsSaved(t *testing.T) {
	const want = "id key [1,2]\nat time [\"2024-03-01T00:00:00Z\",\"2024-03-13T00:00:00Z\"]\nx numerical [1.5,null]\ny multicategorical [[\"a\",\"b\"],[\"a\"]]"
	for _, given := range []files{
		{"t.csv": "id,at,x,y\n1,2024-03-01,1.5,\"['a','b']\"\n2,2024-03-13,,['a']\n"},
		{"t.csv": "\ufeffShop export\r\n\r\nID;AT;x;y\r\n1.0;01.03.2024;1,5;['a','b']\r\n\r\n2.0;13.03.2024;#N/A;['a']\r\n"},
		{"t.csv": "# a comment\n,id, at, x, y\n0, 1, 2024-03-01, 1.5, ['a' 'b']\n1, 2, 2024-03-13, nan, ['a']\n"},
		{"t.jsonl": `{"id":1,"at":"2024-03-01","x":1.5,"y":["a","b"]}` + "\n" + `{"y":["a"],"id":2,"at":"2024-03-13T01:00+01:00"}`},
		{"t/1.tsv": "id\tat\tx\ty\n1\t2024-03-01\t1.5\t['a','b']\n", "t/2.tsv": "", "t/3.tsv": "Y\tX\tat\tid\n['a']\t\t2024-03-13\t2\n"},
	} {
		f := newFixture(t)
		f.load("t: {key: id, time: at}", given, Options{})
		if got := f.dump("t"); got != want {
			t.Errorf("%q: got\n%s", given, got)
		}
	}
}

func TestATableMayHaveOnlyItsKey(t *testing.T) {
	f := newFixture(t)
	f.load("{users: {key: name}, likes: {references: {user: users}}}", files{"users.csv": "name\nAnn Lee\nNULL\n007\n7\n", "likes.csv": "user\n7\nNULL\nNA\n"}, Options{})
	if got := f.dump("users") + " " + f.dump("likes"); got != `name key ["Ann Lee","NULL","007","7"] user reference ["7","NULL",null]` {
		t.Error(got)
	}
}

func TestCodesFollowTheFirstCountsAndNeverChange(t *testing.T) {
	f := newFixture(t)
	f.load("t: {key: id}", files{"t.csv": "id,c\n1,rare\n2,usual\n3,usual\n4,\n"}, Options{})
	f.load("", files{"t.csv": "id,c\n5,new\n6,newer\n7,newer\n8,rare\n9,rare\n"}, Options{})
	ts := f.open()
	codes := must(tensor.Values[int64](must(tensor.ReadAll(must(tensor.Open(ts.from, "g/t/tf/categorical"))))))
	if got := must(ts.Categories("t", "c")); !slices.Equal(got, []any{"usual", "rare", "newer", "new"}) || !slices.Equal(codes, []int64{1, 0, 0, -1, 3, 2, 2, 1, 1}) {
		t.Error(got, codes)
	}
}

func TestAnAppendRemembersTheOrderOfDates(t *testing.T) {
	f := newFixture(t)
	f.load("t: {time: at}", files{"t.csv": "at,due\n01/31/2024,31/01/2024\n"}, Options{})
	f.load("", files{"t.csv": "at,due\n02/01/2024,01/02/2024\n"}, Options{})
	const days = `["2024-01-31T00:00:00Z","2024-02-01T00:00:00Z"]`
	if got := f.dump("t"); got != "at time "+days+"\ndue timestamp "+days {
		t.Error(got)
	}
}

func TestStatisticsCoverOnlyTheRowsBeforeATime(t *testing.T) {
	const manifest = "name: shop\nval_timestamp: '2024-01-02'\ntest_timestamp: 2024-01-04\ntables:\n  t: {pkey: null, time_col: at, fkeys: {}}\n"
	const early = "at,x,c\n2024-01-03,4,a\n2024-01-01,1,b\n2024-01-02,,b\n2024-01-04,10,\n2024-01-01,inf,b\n"
	const want = `{"Name":"t","Rows":5,"Columns":[` +
		`{"Name":"at","Type":"timestamp","Count":5,"Nulls":0,"Oldest":1704067200000000,"Median":1704153600000000,"Newest":1704326400000000,"Dim":0},` +
		`{"Name":"c","Type":"categorical","Count":4,"Nulls":1,"Categories":["b","a"],"Codes":[0,1],"Counts":[3,1],"Dim":0},` +
		`{"Name":"x","Type":"numerical","Count":3,"Nulls":2,"Mean":5,"Std":3.7416573867739413,"Quantiles":[1,2.5,4,7,10],"Dim":0}]}`
	check := func(f fixture, before *int64) {
		t.Helper()
		got := string(must(json.Marshal(must(f.open().Stats(t.Context(), "t", before)))))
		for _, key := range []string{"Mean", "Std", "Quantiles", "Categories", "Codes", "Counts", "Oldest", "Median", "Newest"} {
			got = strings.ReplaceAll(got, `"`+key+`":null,`, "")
		}
		if got != want {
			t.Errorf("got %s", got)
		}
	}
	all := files{"t.csv": early + "2024-01-05,1000,later\n"}
	f := newFixture(t)
	f.load("t: {time: at}", all, Options{})
	check(f, new(int64(1704412800e9)))
	f.load(manifest, all, Options{Overwrite: true})
	check(f, nil)
	f.load("t: {time: at}", all, Options{Overwrite: true, Until: "2024-01-04"})
	check(f, nil)
}

func TestAProposalFindsKeysTimesAndReferences(t *testing.T) {
	given := files{
		"categories.csv": "code,title\nc1,Tea\nc2,Cups\n",
		"customers.csv":  "customer_id,birth_date,created_at,age\n1,1990-01-01,2024-01-01,1\n2,1980-01-01,2024-01-02,2\n",
		"orders.csv":     "id,shipped,placed,customer_id,kind,quantity\n1,2024-02-02,2024-02-01,2.0,c1,1\n2,2024-02-03,2024-02-02,,c1,2\n",
		"visits.csv":     "customer,timestamp\n1,1700000000\n2,1700000001\n",
	}
	const want = `{"categories":{"key":"code","columns":{"title":"text"}},` +
		`"customers":{"key":"customer_id","time":"created_at","columns":{"age":"numerical","birth_date":"timestamp"}},` +
		`"orders":{"key":"id","time":"placed","references":{"customer_id":"customers","kind":"categories"},"columns":{"quantity":"numerical","shipped":"timestamp"}},` +
		`"visits":{"time":"timestamp","references":{"customer":"customers"}}}`
	proposal := string(must(Propose(t.Context(), given.sources(), Options{})).JSON())
	if got := strings.Join(strings.Fields(proposal), ""); got != want {
		t.Fatal(proposal)
	}
	newFixture(t).load(proposal, given, Options{})
}

func TestAProposalTakesTheFinerOfTwoTimes(t *testing.T) {
	for text, want := range map[string]string{
		"date,timestamp\n2024-01-01,2024-01-01 09:00\n2024-01-02,2024-01-02 11:00\n":         "timestamp",
		"happened,date\n2024-01-01 09:00,2024-01-01\n2024-01-02 11:00,2024-01-02\n":          "happened",
		"date,attended\n01/02/2024,2024-01-03T02:10Z\n01/03/2024,2024-01-04T01:00Z\n":        "attended",
		"date,logged\n2024-01-01,1704099600123\n2024-01-02,1704193200456\n":                  "logged",
		"day,hour,seen\n2024-01-01,2024-01-01 09:00,2024-01-01 09:12:07\n":                   "seen",
		"date,end,start\n2024-01-01,2024-01-01 09:30:01,2024-01-01 09:12\n":                  "start",
		"order_date,user_created\n2024-01-01,2021-05-01 09:00\n2024-01-02,2020-01-02 9:30\n": "order_date",
		"created_at,paid\n2024-01-01 09:10,2024-01-01 09:12:07\n":                            "created_at",
	} {
		if got := must(Propose(t.Context(), files{"visits.csv": text}.sources(), Options{})).Tables[0].Time; got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestACategoryIsTheSameHoweverAnAppendSpellsIt(t *testing.T) {
	f := newFixture(t)
	f.load("t: {columns: {b: categorical, n: categorical}}", files{"t.csv": "b,n\ntrue,1\nfalse,0\n"}, Options{})
	f.load("", files{"t.csv": "b,n\n1.0,True\n,1.0\n0.0,FALSE\nt,2\nNo,0\n"}, Options{Repeats: "keep"})
	if got := f.dump("t"); got != "b categorical [true,false,true,null,false,true,false]\nn categorical [1,0,1,1,0,2,0]" {
		t.Error(got)
	}
}

func TestOnePartitionCanBeAppended(t *testing.T) {
	f := newFixture(t)
	f.load("t: {key: id}", files{"t.csv": "id,date\n1,2024-01-31\n"}, Options{})
	f.load("", files{"t/run=7/date=2024-02-01/0.csv": "id\n2\n"}, Options{})
	if got := f.dump("t"); got != "id key [1,2]\n"+`date timestamp ["2024-01-31T00:00:00Z","2024-02-01T00:00:00Z"]` {
		t.Error(got)
	}
}

func TestAHeaderMayStartLikeAComment(t *testing.T) {
	for text, want := range map[string]string{
		"# of seats,id\n4,1\n6,2\n":                "# of seats|id",
		"% off,\"a, b\",id\n4,x,1\n6,y,2\n":        "% off|a, b|id",
		"# id,seats\n1,4\n2,6\n":                   "id|seats",
		"# Saved by Ann, Oslo\nid,seats\n1,4\n2,6": "id|seats",
	} {
		f, given := newFixture(t), files{"cars.csv": text}
		f.load("cars: {key: id}", given, Options{})
		if cars := must(f.open().Table("cars")); strings.Join(cars.Header, "|") != want || cars.Rows != 2 {
			t.Errorf("%q: got %q and %d rows", text, cars.Header, cars.Rows)
		}
		f.load(string(must(Propose(t.Context(), given.sources(), Options{})).JSON()), given, Options{Overwrite: true})
		if cars := must(f.open().Table("cars")); cars.Key == "" || cars.Rows != 2 {
			t.Errorf("%q: the proposal gives the key %q and %d rows", text, cars.Key, cars.Rows)
		}
	}
}
