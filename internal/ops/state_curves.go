package ops

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
)

const (
	maxCurves = 64
	// curveBuckets is about how many stretches a long curve is cut into. Each gives its lowest and its highest point.
	curveBuckets = 1000
	// curveKeys is how many keys of a dict's first content, or of what a rollback brings back, give points.
	curveKeys = 1000
	// mostCurvePoints is about how many points a read holds before it thins them and replies.
	mostCurvePoints = 1 << 20
)

// StateCurvesRequest reads the numbers of a list's items, or those that a dict's keys have had. A position is an index
// of the list, or a revision of the dict.
type StateCurvesRequest struct {
	Kind     store.Kind `wire:"-"`
	Name, At string
	First    int64    // a negative one counts from the end
	Fields   []string // paths such as eval.loss, or ["a.b"] for a key with a dot or a bracket; empty for all
	X        string   // the field of a list's items that takes the place of the position
	From, To *float64 // the least and the greatest x of a point
	// Object and Since are the object and the revision of the reply that this request goes on from.
	Object uint64
	Since  int64
}

// StateCurvesReply has the points from the position First up to Next. Next is less than End if scanTime ran
// out, or if mostCurvePoints were read. Thinned says that some curve had 3,000 values or more and was thinned,
// MoreCurves that there are more than maxCurves, and Rollbacks how many rollbacks were passed.
type StateCurvesReply struct {
	StateReply
	Object uint64 `json:"object"`
	First  int64  `json:"first"`
	Next   int64  `json:"next"`
	End    int64  `json:"end"`
	// Outdated says that the points of earlier replies no longer hold, since the object was replaced or an item that
	// was read has changed. This reply then has none, and the caller starts again.
	Outdated   bool     `json:"outdated"`
	Thinned    bool     `json:"thinned"`
	MoreCurves bool     `json:"more_curves"`
	Rollbacks  int      `json:"rollbacks"`
	Curves     []*Curve `json:"curves"`
}

// A Curve has the numbers at one path within the values. Its Field is empty for items that are numbers themselves.
type Curve struct {
	Field string    `json:"field"`
	X     []float64 `json:"x"`
	Y     []float64 `json:"y"`
	// Count is that of the values before thinning, and NonFinite that of the NaNs and infinities among them. Gaps has
	// the x of the first such in each stretch.
	Count     int       `json:"count"`
	NonFinite int       `json:"non_finite"`
	Gaps      []float64 `json:"gaps"`
	// WithoutX counts the values that were left out because their items lack the request's X.
	WithoutX int `json:"without_x"`
	// Course is nil unless the request has an X, and some of the values have it.
	Course *CurveCourse `json:"course,omitempty"`
}

// A CurveCourse says how the field that serves as x runs through the items that were read, even outside From and To.
type CurveCourse struct {
	First  int64   `json:"first"` // the index of FirstX
	FirstX float64 `json:"first_x"`
	LastX  float64 `json:"last_x"`
	// FallsAt is the first index whose x is less than the one before.
	FallsAt *int64 `json:"falls_at,omitempty"`
}

func (c *Curve) follow(index int64, x float64) {
	if c.Course == nil {
		c.Course = &CurveCourse{First: index, FirstX: x}
	} else if x < c.Course.LastX && c.Course.FallsAt == nil {
		c.Course.FallsAt = new(index)
	}
	c.Course.LastX = x
}

// thin moves the points that are not finite to Gaps. Of a long curve it keeps the lowest point, the highest point and
// the first gap of each stretch, and the first and the last point.
func (c *Curve) thin() (isLong bool) {
	xs, ys := c.X, c.Y
	c.X, c.Y, c.Gaps, c.Count = []float64{}, []float64{}, []float64{}, len(xs)
	stretch := c.Count / curveBuckets
	if stretch <= 2 {
		stretch = 1
	}
	for start := 0; start < c.Count; start += stretch {
		end := min(start+stretch, c.Count)
		low, high, gaps := -1, -1, 0
		for i := start; i < end; i++ {
			switch {
			case !isFiniteNumber(ys[i]):
				if gaps++; gaps == 1 {
					c.Gaps = append(c.Gaps, xs[i])
				}
			case low < 0:
				low, high = i, i
			case ys[i] < ys[low]:
				low = i
			case ys[i] > ys[high]:
				high = i
			}
		}
		c.NonFinite += gaps
		for i := start; i < end; i++ {
			if (i == low || i == high || i == 0 || i == c.Count-1) && isFiniteNumber(ys[i]) {
				c.X, c.Y = append(c.X, xs[i]), append(c.Y, ys[i])
			}
		}
	}
	return stretch > 1
}

func isFiniteNumber(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// eachNumber passes fn the numbers in a value and in its nested objects, with their paths.
func eachNumber(path string, value any, fn func(path string, number float64)) {
	switch v := value.(type) {
	case int64:
		fn(path, float64(v))
	case uint64:
		fn(path, float64(v))
	case float64:
		fn(path, v)
	case mutlog.Map:
		for _, item := range v {
			eachNumber(pathTo(path, item.Key), item.Value, fn)
		}
	}
}

// A curveReader fills a reply.
type curveReader struct {
	req      StateCurvesRequest
	reply    *StateCurvesReply
	byField  map[string]*Curve
	from, to float64
	points   int
	start    time.Time
}

// StateCurves reads thinned curves, for a bounded time.
func StateCurves(ctx context.Context, call *Call, req StateCurvesRequest) (*StateCurvesReply, error) {
	if req.X != "" && req.Kind != mutlog.ListKind {
		return nil, invalid("only a list's curves can have a field as their x")
	}
	snap, err := snapshot(call.DB, req.At)
	if err != nil {
		return nil, err
	}
	defer snap.Close()
	s, err := openState(snap, req.Kind, req.Name, nil)
	if err != nil {
		return nil, err
	}
	length, lenErr := s.Len()
	revision, revisionErr := s.Revision()
	info, err := snap.Stat(req.Name)
	if err = errors.Join(lenErr, revisionErr, err); err != nil {
		return nil, err
	}
	reply := &StateCurvesReply{StateReply: StateReply{snap.Version(), req.Name, revision}, Object: info.Object, End: revision + 1, Curves: []*Curve{}}
	list, isList := s.(*mutlog.List)
	if isList {
		reply.End = int64(length)
	}
	reply.First = min(req.First, reply.End)
	if req.First < 0 {
		reply.First = max(reply.End+req.First, 0)
	}
	if req.Object != 0 {
		reply.Outdated = req.Object != info.Object || req.Since > revision
		if isList && !reply.Outdated {
			reply.Outdated, err = changedBefore(ctx, list, req.First, req.Since, revision)
		}
	}
	if err != nil || reply.Outdated {
		return reply, err
	}

	r := curveReader{req: req, reply: reply, byField: map[string]*Curve{}, from: math.Inf(-1), to: math.Inf(1), start: time.Now()}
	if req.From != nil {
		r.from = *req.From
	}
	if req.To != nil {
		r.to = *req.To
	}
	reply.Next = reply.First
	if req.X == "" && r.from > float64(reply.First) {
		reply.Next = int64(min(r.from, float64(reply.End)))
	}
	if isList {
		err = r.readList(list)
	} else {
		err = r.readDict(ctx, s.(*mutlog.Dict))
	}
	for _, c := range reply.Curves {
		reply.Thinned = c.thin() || reply.Thinned
	}
	return reply, err
}

// changedBefore reports whether the records after the revision since may have changed an item before the given index.
func changedBefore(ctx context.Context, l *mutlog.List, index, since, revision int64) (bool, error) {
	const mostRecords = 100_000 // past these, starting again is as quick
	if revision-since > mostRecords {
		return true, nil
	}
	for r, err := range l.Records(ctx, since+1) {
		since++
		if err != nil || r.Revision != since || r.Op == mutlog.Rollback || r.Op == mutlog.Permute || int64(r.Index) < index {
			return true, err
		}
	}
	return since != revision, nil
}

func (r *curveReader) isOutOfTime() bool {
	done := r.reply.Next - r.reply.First
	return done >= scanRecords && done%64 == 0 && (r.points > mostCurvePoints || time.Since(r.start) > scanTime)
}

// isPastRange reports whether no position from Next on can give a point.
func (r *curveReader) isPastRange() bool { return r.req.X == "" && float64(r.reply.Next) > r.to }

// add takes the numbers of the value at the position Next.
func (r *curveReader) add(path string, value any) {
	x := float64(r.reply.Next)
	if r.req.X != "" {
		x = math.NaN()
		eachNumber(path, value, func(field string, number float64) {
			if field == r.req.X {
				x = number
			}
		})
	}
	eachNumber(path, value, func(field string, y float64) {
		c := r.byField[field]
		if c == nil {
			if len(r.req.Fields) > 0 && !slices.Contains(r.req.Fields, field) {
				return
			}
			if len(r.byField) == maxCurves {
				r.reply.MoreCurves = true
				return
			}
			c = &Curve{Field: field}
			r.byField[field] = c
			r.reply.Curves = append(r.reply.Curves, c)
		}
		if !isFiniteNumber(x) {
			c.WithoutX++
			return
		}
		if r.req.X != "" {
			c.follow(r.reply.Next, x)
		}
		if r.from <= x && x <= r.to {
			c.X, c.Y = append(c.X, x), append(c.Y, y)
			r.points++
		}
	})
}

func (r *curveReader) readList(l *mutlog.List) error {
	for ; r.reply.Next < r.reply.End && !r.isOutOfTime(); r.reply.Next++ {
		if r.isPastRange() {
			r.reply.Next = r.reply.End
			break
		}
		value, err := l.Get(int(r.reply.Next))
		if err != nil {
			return err
		}
		r.add("", value)
	}
	return nil
}

func (r *curveReader) readDict(ctx context.Context, d *mutlog.Dict) error {
	if r.reply.Next == 0 {
		if err := r.addContent(ctx, d); err != nil {
			return err
		}
	}
	for record, err := range d.Records(ctx, r.reply.Next) {
		if err != nil {
			return err
		}
		r.reply.Next = record.Revision
		if r.isPastRange() {
			break
		}
		if r.isOutOfTime() {
			return nil
		}
		r.add(pathTo("", record.Key), record.Value)
		if record.Op == mutlog.Rollback {
			r.reply.Rollbacks++
			if err := r.addContent(ctx, d); err != nil {
				return err
			}
		}
	}
	r.reply.Next = r.reply.End
	return nil
}

// addContent takes the numbers that the dict had at the revision Next, unless gc has discarded it.
func (r *curveReader) addContent(ctx context.Context, d *mutlog.Dict) error {
	then, err := d.Reproduce(r.reply.Next)
	if errors.Is(err, store.ErrDiscarded) {
		return nil
	} else if err != nil {
		return err
	}
	keys := 0
	for item, err := range then.All(ctx) {
		if err != nil || keys == curveKeys {
			return err
		}
		r.add(pathTo("", item.Key), item.Value)
		keys++
	}
	return nil
}
