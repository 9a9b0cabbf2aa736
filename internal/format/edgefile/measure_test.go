package edgefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// converted returns the times that were collected, in the unit that a new graph would get.
func (c *collector) converted(info Info) ([]int64, timestamp.Unit, error) {
	if info.Times == nil {
		return nil, timestamp.Plain, nil
	}
	unit := timestamp.Choose(info.Times)
	convert, err := info.Times.Converter(timestamp.Clock{Unit: unit, Last: -1})
	if err != nil {
		return nil, unit, err
	}
	var times []int64
	for i := range c.whole {
		times = append(times, convert(c.whole[i], c.rest[i]))
	}
	return times, unit, nil
}

// outcome spells the ids, the times after @ and the weights after *, and then the notes; or else the error.
func outcome(t *testing.T, read Content, r io.Reader, o Options) string {
	c := &collector{}
	info, err := readAs(t.Context(), read, r, o, c)
	if err != nil {
		return err.Error()
	}
	times, unit, err := c.converted(info)
	if err != nil {
		return err.Error()
	}
	parts := slices.Concat(strings.Fields(c.String()), c.nodes)
	for _, v := range times {
		parts = append(parts, "@"+string(timestamp.Append(nil, v, unit)))
	}
	for _, w := range c.weights {
		parts = append(parts, fmt.Sprint("*", w))
	}
	return strings.Join(parts, " ") + "; " + strings.Join(info.Notes, "; ")
}

// readCase is an input and the start of its outcome.
type readCase struct {
	data string
	o    Options
	want string
}

func check(t *testing.T, read Content, cases []readCase) {
	t.Helper()
	for _, c := range cases {
		if got := outcome(t, read, strings.NewReader(c.data), c.o); !strings.HasPrefix(got, c.want) {
			t.Errorf("%.80q:\n got %.300s\nwant %s", c.data, got, c.want)
		}
	}
}

func TestTimesAndWeightsInTables(t *testing.T) {
	third, heavy, both := Options{Time: "3"}, Options{Weight: "3"}, Options{Time: "When", Weight: "w"}
	deep := strings.Repeat("10 20 1700000000\n", 9000)
	check(t, EdgeList, []readCase{
		{"1 2 5\n3 4 -6\n5 6 9223372036854775807\n", third, "1>2 3>4 5>6 @5 @-6 @9223372036854775807;"},
		{"1 2 7 5\n3 4 8 6.5\n5 6 0 7\n", Options{Time: "4", Weight: "3"}, "1>2 3>4 5>6 @5 @6.5 @7 *7 *8 *0;"},
		{"when,a,w,b\n2024-01-31,x,.5,y\n", both, "x>y @2024-01-31 *0.5; read edges from column 2"},
		{",when,a,b,w\n0,1,x,y,2\n", both, "x>y @1 *2;"},
		{"from,to,a\n5,1,2\n", Options{Time: "from"}, "1>2 @5;"},
		{"# a b when w\n1 2 3 4\n", both, "1>2 @3 *4;"},
		{"a;b;when;w\n1;2;1,5;1,250\n3;4;2;0,5\n", both, "1>2 3>4 @1.5 @2 *1.25 *0.5;"},
		{"a,b,when,w\n1,2,3,4\na,b,when,w\n5,6,7,8\n", both, "1>2 5>6 @3 @7 *4 *8;"},
		{"a,b,when,w\n", both, ";"},
		{"1 2 2024-01-31 10:30 PM 7\n", third, "1>2 @2024-01-31T22:30:00Z; read columns 3 to 5 together"},
		{"1 2 2024-01-31 10:30 -1\n", third, "1>2 @2024-01-31T10:30:00Z;"},
		{"1 2 2024-01-31 10:30 +0100 likes\n", third, "1>2 @2024-01-31T09:30:00Z;"},
		{"1 2 2024-01-31 10:30 likes\n", third, "1>2 @2024-01-31T10:30:00Z;"},
		{"1,2,01/02/24\n", Options{Time: "3", DateOrder: "mdy"}, "1>2 @2024-01-02; took the last number"},
		{"1,2,1.234\n", heavy, `1>2 *1.234; took the point in "1.234"`},
		{"1,2,-0\n3,4,1e-50\n5,6,3.4028235e38\n", heavy, "1>2 3>4 5>6 *0 *1e-50 *3.4028234663852886e+38; took 1 weight as zero"},
		{"a,7\nb,007\n", Options{IDs: [2]IDs{IDsKey, IDsIndex}, Header: table.HeaderNo}, "a>7 b>7;"},

		{"9,1\n9,1\n1,9\n", Options{IDs: [2]IDs{IDsIndex, IDsIndex}, Limit: [2]int64{10, 5}}, "in:3: the id 9 is too large: indexes must be below 5"},
		{"a,b,when,w\n1,2,,4\n", both, `in:2: column 3 ("when"): missing time`},
		{"a,b,NaT\nc,d,2024-01-31\n", Options{Time: "3", Header: table.HeaderNo}, `in:1: column 3: missing time: found "NaT"`},
		{deep + "1 2\n", third, `in:9001: expected 3 fields separated by spaces, found 2 in "1 2"`},
		{deep + "1 2 2024\n1 2 2024-01-31\n", third, `in:9001: the time "2024" is ambiguous`},
		{deep + "1 2 9223372036854775808\n", third, `in:9001: column 3: the time "9223372036854775808" does not fit`},
		{"1,2,3/3/2024\n1,2,01/02/2024\n", third, `in:2: ambiguous date "01/02/2024"`},
		{"1,2,3\n1,2,-1\n", heavy, `in:2: column 3: the weight "-1" is negative`},
		{"1,2,NaN\n", heavy, `in:1: column 3: missing weight: found "NaN"`},
		{"1,2,inf\n", heavy, `in:1: column 3: the weight "inf" is infinite`},
		{"1,2,1e39\n", heavy, `in:1: column 3: the weight "1e39" is above the limit`},
		{"1,2,0x10\n", heavy, `in:1: column 3: the weight "0x10" is not a number`},
		{"1;2;853\n3;4;1,200\n", heavy, `in:2: the weight "1,200" seems to have a thousands separator`},
		{"a,b,when,w\n1,2,3,4\n1,2,3,4\na,b,w,when\n", both, "in:4: the header is repeated here with its columns in another order"},
		{"1,2\n", third, "in:1: ‹time›: there is no column 3"},
		{"1,2\n", Options{Time: "2"}, "in:1: an edge needs two ids besides"},
		{"1,2,3\n", Options{Dst: "3", Weight: "3"}, "in:1: ‹dst› and ‹weight› are both column 3"},
		{"1,2,3\n", Options{Time: "3", DateOrder: "ymd"}, "unknown date order"},
	})
}

func TestTimesAndWeightsInMatrices(t *testing.T) {
	values := Options{Weight: "value"}
	coo := string(archive(t, map[string][]int64{"shape": {3, 3}, "row": {0, 1}, "col": {1, 2}, "data": {5, -6}, "short": {1}}))
	check(t, EdgeList, []readCase{
		{coordinate + "real general\n3 3 3\n1 2 5\n2 3 1e-1\n3 1 7\n", values, "0>1 1>2 2>0 *5 *0.1 *7;"},
		{coordinate + "integer symmetric\n3 3 2\n2 1 5\n3 1 -6\n", Options{Time: "3"}, "1>0 2>0 @5 @-6;"},
		{string(fixture(t, "csr.npz")), values, "0>1 0>3 2>1 2>2 *1 *0 *2.5 *1;"},
		{string(fixture(t, "csc.npz")), Options{Weight: "data"}, "0>1 2>1 2>2 0>3 *1 *2.5 *1 *0;"},
		{string(fixture(t, "edge_index.npz")), Options{Time: "y", Weight: "y"}, "0>1 0>3 2>1 2>2 @1 @0 @1 @1 *1 *0 *1 *1;"},
		{coo, Options{}, "0>1 1>2; ignored the values"},

		{coo, values, `in: array "data": element 1: the weight -6 is negative`},
		{coo, Options{Time: "short"}, `in: array "short": it has the shape [1], and there are 2 edges`},
		{coo, Options{Time: "t"}, `in: ‹time›: there is no array "t" among "`},
		{string(fixture(t, "2xE.npy")), values, "in: a .npy edge index holds no times or weights"},
		{coordinate + "real general\n3 3 1\n1 2 -5\n", values, `in:3: the weight "-5" is negative`},
		{coordinate + "pattern general\n3 3 0\n", values, "in: ‹weight›: a pattern matrix has no real values"},
		{coordinate + "real skew-symmetric\n3 3 0\n", values, "in: ‹weight›: a skew-symmetric matrix"},
		{coordinate + "real general\n3 3 0\n", Options{Time: "t"}, "in: ‹time›: a Matrix Market file has no column"},
		{coordinate + "real general\n3 3 0\n", Options{Time: "3", Weight: "3"}, "in: ‹time› and ‹weight› both"},
	})
}

func TestSideFiles(t *testing.T) {
	f32, f64 := npy.DType{Kind: npy.Float, Size: 4}, npy.DType{Kind: npy.Float, Size: 8}
	datetimes := func(unit string, v ...int64) string {
		return string(array(t, npy.DType{Kind: npy.Datetime, Size: 8, Unit: unit}, v, int64(len(v))))
	}
	var none Options
	check(t, EdgeTimes, []readCase{
		{"\n5\n-6\n7\n\n", none, "@5 @-6 @7;"},
		{string(gzipped(t, []byte("5\n6\n"))), Options{Header: table.HeaderNo, Time: "1"}, "@5 @6;"},
		{"Times\n\nFlight Date,\nJan 31, 2024,\n\"2024-02-01 10:00\"\n", none, "@2024-01-31 @2024-02-01T10:00:00Z; skipped 1 title"},
		{"0\n5\n", Options{Header: table.HeaderYes}, "@5;"},
		{"time\n", none, "; took line 1 as the header"},
		{",0\n0,5\n1,6\n", none, "@5 @6;"},
		{"a,b\n1,5\n", Options{Time: "b"}, "@5;"},
		{string(array(t, npy.DType{Kind: npy.Int, Size: 2}, []int16{-5, 6}, 2, 1)), none, "@-5 @6;"},
		{string(array(t, f64, []float64{1082040961.1, 1.125, 3}, 3)), none, "@1082040961.1 @1.125 @3;"},
		{string(array(t, f32, []float32{0.1}, 1)), none, "@0.1;"},
		{datetimes("D", 19753, -1), none, "@2024-01-31 @1969-12-31;"},
		{datetimes("M", 649), none, "@2024-02-01;"},
		{datetimes("ms", -1), none, "@1969-12-31T23:59:59.999Z;"},

		{"5\n6\n\n7\n", none, "in:3: missing time: the line is empty"},
		{"5\n\"\"\n7\n", none, "in:2: column 1: missing time"},
		{"NaN\n5\n6\n", none, "in:1: column 1: missing time"},
		{"2024-02-30\n2024-01-01\n", none, `in:1: column 1: the time "2024-02-30" names a day`},
		{"1 2 3\n4 5 6\n", none, "in:1: expected one column of times, found 3"},
		{"# nothing\n", none, "in: the file has no rows"},
		{coordinate + "real general\n3 3 0\n", none, "in: a file of the format mtx is no list"},
		{string(fixture(t, "2xE.npy")), none, "in: the array has the shape [2 4]"},
		{string(array(t, f64, []float64{1, math.NaN()}, 2)), none, "in: element 1: missing time"},
		{string(array(t, f32, []float32{1082040961}, 1)), none, "in: element 0: the time 1.08204096e+09 is too large for float32"},
		{string(array(t, f64, []float64{0.5, 1e12}, 2)), none, `in: element 1: the time "1000000000000" in the unit s is outside`},
		{string(array(t, npy.Int64, []int64{1}, 2)), none, "in: the file is truncated"},
		{datetimes("s", 0, npy.NaT), none, "in: element 1: missing time"},
		{datetimes("Y", 400), none, `in: element 0: the time "2370-01-01T00:00:00Z" is outside`},
		{datetimes("W", 1<<62), none, "in: element 0: the time 4611686018427387904 in the unit W is outside"},
		{datetimes("10s", 0), none, `in: the datetime64 unit "10s"`},
	})
	check(t, EdgeWeights, []readCase{
		{"weight\n1\n0.5\nweight\n2\n", none, "*1 *0.5 *2;"},
		{"0,5\n3\n", none, "*0.5 *3; took the comma"},
		{",w\n0,5\n1,5\n", none, "*5 *5;"},
		{string(array(t, npy.DType{Kind: npy.Bool, Size: 1}, []byte{1, 0}, 2)), none, "*1 *0;"},
		{string(archive(t, map[string][]int64{"x": {3}})), none, "*3;"},

		{"0,5\n1,7\n2,5\n", none, `in:1: cannot tell whether "0,5" is a row number and a value`},
		{"1\n\n2\n", none, "in:2: missing weight"},
		{string(array(t, f32, []float32{1, float32(math.NaN())}, 2)), none, "in: element 1: the weight NaN is not a number"},
		{string(array(t, npy.DType{Kind: npy.Int, Size: 1}, []int8{-1}, 1)), none, "in: element 0: the weight -1 is negative"},
		{datetimes("s", 0), none, "in: the array has dtype <M8[s]"},
	})
	check(t, NodeTimes, []readCase{
		{"2019\n2020\n", none, "@2019 @2020;"},
		{"2024-01-31 10:00\n", none, "@2024-01-31T10:00:00Z;"},
		{"time\n1,5\n2,5\n", none, "@1.5 @2.5;"},
		{"1,5\n2,7\n", none, "1 2 @5 @7; read ids from column 1 and times from column 2"},
		{"a 2024-01-31 10:00\n", none, "a @2024-01-31T10:00:00Z;"},
		{"paper,published\np,2019\n7,2020\n", none, "p 7 @2019 @2020;"},
		{"Year,paper\n2019,p\n", none, "p @2019;"},
		{",paper,published\n0,p,2019\n", none, "p @2019;"},
		{",year\n4,2019\n", none, "4 @2019;"},
		{"label,created_at,Node ID\nx,2019,p\n", none, "p @2019;"},
		{"a,b,c\n1,2,3\n", Options{Src: "c", Time: "1"}, "3 @1;"},
		{"id,time\n", none, ";"},
		{string(archive(t, map[string][]int64{"x": {3}, "node_year": {2019}})), none, "@2019;"},

		{"a,b,c\n1,2,3\n", none, "in:1: cannot tell which of the 3 columns holds the times"},
		{"year,a,b\n1,2,3\n", none, "in:1: cannot tell which of the 3 columns holds the ids"},
		{"id,time\n1,5\n2,\n", none, `in:3: column 2 ("time"): missing time`},
		{"id,time\n1,5\n100,6\n", indexed, "in:3: the id 100 is too large"},
		{"5\n6\n", Options{Src: "1"}, "in:1: a column of ids was chosen"},
	})
}

// withMeasures gives edges random times and weights, and returns those too.
func withMeasures(e Edges, unit timestamp.Unit) (_ Edges, times []int64, weights []float32) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range e.Count {
		times = append(times, rng.Int64()>>rng.IntN(20)-1<<42)
		weights = append(weights, []float32{rng.Float32(), float32(rng.IntN(100)), 7, 1e7, math.MaxFloat32, 1e-40}[rng.IntN(6)])
	}
	each := e.Each
	e.Timed, e.Weighted, e.Unit = true, true, unit
	e.Each = func(yield func(Run) error) error {
		at := 0
		return each(func(run Run) error {
			run.Time, run.Weight = times[at:][:len(run.Src)], weights[at:][:len(run.Src)]
			at += len(run.Src)
			return yield(run)
		})
	}
	return e, times, weights
}

func TestTimesAndWeightsSurviveARoundTrip(t *testing.T) {
	for format, unit := range map[string]timestamp.Unit{"csv": timestamp.Plain, "tsv": timestamp.Seconds, "text": timestamp.Date, "mtx": timestamp.Plain} {
		e, times, weights := withMeasures(randomEdges(30_000), unit)
		o := Options{Time: "time", Weight: "weight"}
		if format == "mtx" {
			o, times = Options{Weight: "value"}, nil
		}
		c, info, err := read(t, bytes.NewReader(written(t, format, e)), o)
		if err != nil {
			t.Fatalf("%s: %v", format, err)
		}
		got, gotUnit, err := c.converted(info)
		if err != nil || gotUnit != unit || !slices.Equal(got, times) {
			t.Errorf("%s: the times changed, and have the unit %q, %v", format, gotUnit, err)
		}
		if !slices.EqualFunc(c.weights, weights, func(a float64, b float32) bool { return float32(a) == b }) {
			t.Errorf("%s: the weights changed", format)
		}
	}
}

func TestWriteTimesWeightsAndTwoTypes(t *testing.T) {
	run := Run{Src: []int64{0}, Dst: []int64{4}, Time: []int64{-1_500_000_000}, Weight: []float32{0.1}}
	e := Edges{
		Nodes: [2]int64{1, 5}, Count: 1, Timed: true, Weighted: true, Unit: timestamp.Seconds,
		Each: func(yield func(Run) error) error { return yield(run) },
	}
	key := "ann"
	e.Key[0] = func(dst []byte, _ int64) ([]byte, error) { return append(dst, key...), nil }
	for format, want := range map[string]string{
		"csv":  "src,dst,time,weight\nann,4,-1.5,0.1\n",
		"text": "# Nodes: 5 Edges: 1\n# FromNodeId\tToNodeId\ttime\tweight\nann\t4\t-1.5\t0.1\n",
		"mtx":  coordinate + "real general\n1 5 1\n1 5 0.1\n",
	} {
		if got := written(t, format, e); string(got) != want {
			t.Errorf("%s: got %q, want %q", format, got, want)
		}
	}
	key = "time"
	wantError(t, key, Write(io.Discard, "text", false, e), "would be taken for a header")
}

func TestSinkErrorsComeBackAsTheyAre(t *testing.T) {
	full := errors.New("full")
	for data, read := range map[string]Content{
		"src,dst\na,b\n": EdgeList, "5\n": EdgeTimes, "1,5\n": NodeTimes, string(archive(t, map[string][]int64{"x": {3}})): EdgeWeights,
	} {
		if _, err := readAs(t.Context(), read, strings.NewReader(data), Options{}, callback(func() error { return full })); !errors.Is(err, full) || err.Error() != "full" {
			t.Errorf("%.20q: got %v", data, err)
		}
	}
}

func FuzzReadMeasures(f *testing.F) {
	for i, text := range []string{
		"1 2 2024-01-31 10:00 5\n", "Title\ntime\n1,5\n\n2\n", ",0\n0,5\n", "id;x;year\na;b;2019\n", "# a b t w\n1 2 3 4\n",
		"x\n1 0.5\n2 7\n", "5 # a\n6\n", "1 -> 2 3 # a\n", string(array(f, npy.DType{Kind: npy.Float, Size: 4}, []float32{0.5}, 1)),
		coordinate + "real general\n3 3 1\n2 1 5\n", string(fixture(f, "coo.npz")),
		string(array(f, npy.DType{Kind: npy.Datetime, Size: 8, Unit: "D"}, []int64{5}, 1)),
	} {
		for reader := range 4 {
			f.Add([]byte(text), byte(reader+4*i))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, flags byte) {
		o := Options{
			Time: []string{"3", "", "t", "value"}[flags>>2&3], Weight: []string{"", "data", "4", "1"}[flags>>4&3],
			Header: table.Header(flags >> 6 % 3),
		}
		c := &collector{}
		info, err := readAs(t.Context(), Content(flags&3), bytes.NewReader(data), o, c)
		if err == nil {
			_, _, err = c.converted(info)
		}
		if err != nil {
			if !strings.HasPrefix(err.Error(), "in:") || strings.ContainsAny(err.Error(), "\x1b\n") {
				t.Errorf("the error %q is unnamed or has raw control characters", err)
			}
			return
		}
		rows := len(c.edges) + len(c.nodes)
		if rows > 0 && (info.Times != nil && len(c.whole) != rows || c.weights != nil && len(c.weights) != rows) {
			t.Errorf("%d rows have %d times and %d weights", rows, len(c.whole), len(c.weights))
		}
		if slices.ContainsFunc(c.weights, func(w float64) bool { return !(w >= 0 && w <= math.MaxFloat32) }) {
			t.Errorf("the sink was given the weights %v", c.weights)
		}
	})
}

// FuzzSideValues checks that each way of saving a side file gives back the numbers that went into it.
func FuzzSideValues(f *testing.F) {
	forms := []struct{ top, row string }{
		{"", "%[2]v\n"}, {"\ufeffvalue\r\n", "%[2]v\r\n"}, {",0\n", "%d,%v\n"}, {"x\n", "%d %v\n"}, {"", "%[2]v # row %[1]d\n"},
	}
	for i := range forms {
		f.Add(int64(-5), int64(1700000000), float32(0.5), float32(3e20), byte(i))
	}
	f.Fuzz(func(t *testing.T, t1, t2 int64, w1, w2 float32, pick byte) {
		form := forms[int(pick)%len(forms)]
		save := func(read Content, a, b any) ([]int64, []float64, error) {
			c := &collector{}
			info, err := readAs(t.Context(), read, strings.NewReader(form.top+fmt.Sprintf(form.row, 1, a)+fmt.Sprintf(form.row, 2, b)), Options{}, c)
			if err != nil {
				return nil, nil, err
			}
			times, _, err := c.converted(info)
			return times, c.weights, err
		}
		for _, read := range []Content{EdgeTimes, NodeTimes} {
			if got, _, err := save(read, t1, t2); err != nil || !slices.Equal(got, []int64{t1, t2}) {
				t.Errorf("%q: the times %d and %d came back as %v, %v", form, t1, t2, got, err)
			}
		}
		_, got, err := save(EdgeWeights, float64(w1), float64(w2))
		valid := w1 >= 0 && w2 >= 0 && max(w1, w2) <= math.MaxFloat32
		if valid != (err == nil) || valid && !slices.Equal(got, []float64{float64(w1), float64(w2)}) {
			t.Errorf("%q: the weights %v and %v came back as %v, %v", form, w1, w2, got, err)
		}
	})
}

func BenchmarkReadMeasures(b *testing.B) {
	for name, c := range map[string]struct {
		row string
		o   Options
	}{
		"time":        {"%d %d 1082%06d\n", Options{Time: "3"}},
		"time+weight": {"%d %d 7 1082%06d\n", Options{Weight: "3", Time: "4"}},
		"date":        {"%d,%d,2024-01-31T10:30:00.%06dZ\n", Options{Time: "3"}},
		"fraction":    {"%d,%d,0.%06d\n", Options{Weight: "3"}},
	} {
		b.Run(name, func(b *testing.B) {
			rng := rand.New(rand.NewPCG(1, 2))
			var data []byte
			for i := range 1_000_000 {
				data = fmt.Appendf(data, c.row, rng.IntN(2_400_000), rng.IntN(2_400_000), i)
			}
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := readAs(b.Context(), EdgeList, bytes.NewReader(data), c.o, callback(func() error { return nil })); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
