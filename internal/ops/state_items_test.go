package ops

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
)

// stateFile has the list "l" and the dict "d".
type stateFile struct {
	*Call
	t *testing.T
}

func newStateFile(t *testing.T, items []any) stateFile {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "test.ladle"), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	_, err = db.Update(t.Context(), "create", func(tx *store.Tx) error {
		_, listErr := mutlog.CreateList(t.Context(), tx, "l", items)
		_, err := mutlog.CreateDict(t.Context(), tx, "d", mutlog.Map{{Key: "lr", Value: 0.5}})
		return errors.Join(listErr, err)
	})
	if err != nil {
		t.Fatal(err)
	}
	return stateFile{&Call{DB: db}, t}
}

func (f stateFile) edit(message string, fn func(*mutlog.List, *mutlog.Dict) error) {
	f.t.Helper()
	_, err := f.DB.Update(f.t.Context(), message, func(tx *store.Tx) error {
		l, listErr := mutlog.OpenList(tx, "l")
		d, err := mutlog.OpenDict(tx, "d")
		if err = errors.Join(listErr, err); err != nil {
			return err
		}
		return fn(l, d)
	})
	if err != nil {
		f.t.Fatal(err)
	}
}

func askState[Request, Reply any](f stateFile, op Operation[Request, Reply], req Request) *Reply {
	f.t.Helper()
	reply, err := op(f.t.Context(), f.Call, req)
	if err != nil {
		f.t.Fatal(err)
	}
	return reply
}

// Each value is the revision that wrote it, so an item's text and its writer must agree.
func TestAnItemIsTracedToTheRecordThatWroteIt(t *testing.T) {
	f := newStateFile(t, []any{0, 0, 0})
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		f.edit("", func(l *mutlog.List, _ *mutlog.Dict) (err error) {
			for i := 0; i < 10 && err == nil; i++ {
				n, _ := l.Len()
				revision, _ := l.Revision()
				switch choice := random.IntN(12); {
				case n == 0 || choice < 6:
					err = l.Insert(random.IntN(n+1), revision+1)
				case choice < 8:
					err = l.Set(random.IntN(n), revision+1)
				case choice < 10:
					err = l.Delete(random.IntN(n))
				case choice < 11:
					err = l.Permute(random.Perm(n))
				default:
					err = l.Rollback(max(revision-3, 0))
				}
			}
			return err
		})
		for _, item := range askState(f, StateItems, StateItemsRequest{Kind: mutlog.ListKind, Name: "l", First: 1}).Items {
			if item.Revision == nil || strconv.FormatInt(*item.Revision, 10) != item.Text {
				t.Fatalf("the writer of %+v is wrong", item)
			}
		}
	}
}

func TestACurveKeepsItsSpikesAndGoesOnFromWhereItEnded(t *testing.T) {
	items := slices.Repeat([]any{1.0}, 9000)
	items[4001], items[4002], items[4003] = 9.0, -9.0, math.NaN()
	f := newStateFile(t, items)
	req := StateCurvesRequest{Kind: mutlog.ListKind, Name: "l"}
	var x, y, gaps []float64
	readToEnd := func() (outdated bool) {
		for {
			r := askState(f, StateCurves, req)
			if r.Outdated {
				return true
			}
			for _, c := range r.Curves {
				x, y, gaps = append(x, c.X...), append(y, c.Y...), append(gaps, c.Gaps...)
			}
			req.First, req.Object, req.Since = r.Next, r.Object, r.Revision
			if r.Next == r.End {
				return false
			}
		}
	}
	readToEnd()
	if i := slices.Index(x, 4001); i < 0 || y[i] != 9 || y[i+1] != -9 || !slices.Equal(gaps, []float64{4003}) || x[len(x)-1] != 8999 {
		t.Fatalf("the curve has lost a spike, its end or its gap: %v", gaps)
	}
	x, y = nil, nil
	f.edit("", func(l *mutlog.List, _ *mutlog.Dict) error { return l.Append(2) })
	if readToEnd() || fmt.Sprint(x, y) != "[9000] [2]" {
		t.Fatalf("an append gave %v, %v", x, y)
	}
	f.edit("", func(l *mutlog.List, _ *mutlog.Dict) error { return l.Set(5, 2) })
	if !readToEnd() {
		t.Fatal("a change of an item that was read did not outdate the curve")
	}
}

func TestARangeOfALongCurveIsWhole(t *testing.T) {
	items := make([]any, 2000*3)
	for i := range items {
		items[i] = mutlog.Map{{Key: "step", Value: i % 5000 * 10}, {Key: "loss", Value: i}}
	}
	items[7] = mutlog.Map{{Key: "loss", Value: 7}}
	f := newStateFile(t, items)
	req := StateCurvesRequest{Kind: mutlog.ListKind, Name: "l", Fields: []string{"loss"}, From: new(5.5), To: new(8.0)}
	r := askState(f, StateCurves, req)
	if c := r.Curves[0]; fmt.Sprint(c.X, c.Y) != "[6 7 8] [6 7 8]" || r.Thinned || r.Next != r.End {
		t.Errorf("a range of indexes gave %+v in %+v", c, r)
	}
	req.X, req.From, req.To = "step", new(49980.0), nil
	req.First = 4000 // fewer items than a read always takes
	c := askState(f, StateCurves, req).Curves[0]
	if fmt.Sprint(c.X, c.Y) != "[49980 49990] [4998 4999]" || *c.Course.FallsAt != 5000 || c.Course.LastX != 9990 {
		t.Errorf("a range of steps gave %+v with %+v", c, c.Course)
	}
	req.First = 0
	if c := askState(f, StateCurves, req).Curves[0]; c.WithoutX != 1 {
		t.Errorf("%d values lack a step", c.WithoutX)
	}

	f.edit("", func(_ *mutlog.List, d *mutlog.Dict) error {
		return errors.Join(d.Set("lr", 1), d.Set("lr", 2), d.Set("lr", 3))
	})
	c = askState(f, StateCurves, StateCurvesRequest{Kind: mutlog.DictKind, Name: "d", From: new(1.0), To: new(2.0)}).Curves[0]
	if got := fmt.Sprint(c.X, c.Y); got != "[1 2] [1 2]" {
		t.Errorf("a range of revisions gave %s", got)
	}
}

func TestADictsPastIsReadInBoundedParts(t *testing.T) {
	f := newStateFile(t, nil)
	f.edit("lower", func(_ *mutlog.List, d *mutlog.Dict) error {
		return errors.Join(d.Set("lr", 0.25), d.Set("note", strings.Repeat("é", 5000)))
	})
	f.edit("undo", func(_ *mutlog.List, d *mutlog.Dict) error { return d.Rollback(0) })

	c := askState(f, StateCurves, StateCurvesRequest{Kind: mutlog.DictKind, Name: "d"}).Curves[0]
	if got := fmt.Sprint(c.X, c.Y); got != "[0 1 3] [0.5 0.25 0.5]" {
		t.Errorf("the curve is %s", got)
	}
	history := askState(f, StateHistory, StateHistoryRequest{StateRef: StateRef{Kind: mutlog.DictKind, Name: "d"}, Since: 1, Brief: true})
	if r := history.Records; len(r) != 2 || !r[0].Cut || r[0].Value != nil || history.Discarded != 0 {
		t.Errorf("the records are %+v", history)
	}
	commits := askState(f, Log, LogRequest{Versions: []store.Version{2, 99, 0, 1}}).Commits
	if len(commits) != 2 || commits[0].Message != "lower" || commits[1].Message != "create" {
		t.Errorf("the commits are %+v", commits)
	}
	changed := askState(f, Diff, DiffRequest{From: "1", To: "2", MaxBytes: 1000}).Changed
	if len(changed) != 1 || changed[0].Unread != "large" || changed[0].Summary != "1 key, revision 0 -> 2 keys, revision 2" {
		t.Errorf("the diff is %+v", changed)
	}
}
